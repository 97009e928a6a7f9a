"""The third stage: search to a fixpoint, with the moves that the search itself never makes."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable
from dataclasses import replace

from reducer.errors import LateError
from reducer.inputs import imports
from reducer.judging.case import Case
from reducer.judging.purposes import Purpose
from reducer.judging.requirements import SameOperator, SameSteps
from reducer.probe.protocol import Opened
from reducer.search.shrinking import SearchContext, accept, shrink, tested
from strategies import checks
from strategies.core.script import Script
from strategies.core.size import count_tokens, rank
from strategies.core.syntax import callee, dotted, is_pass
from strategies.flatten.scripts import with_passes
from strategies.flatten.siblings import with_conftests, with_siblings
from strategies.options import tuning
from strategies.registry import BY_ID, STRATEGIES

_SHORT = 250  # tokens
_FAITHFUL = [strategy for strategy in STRATEGIES if strategy.faithful]
_DROP_PASSES = [BY_ID["drop_passes"]]
_DROP_STEPS = [*_DROP_PASSES, BY_ID["drop_schedule_primitives"]]


def reduce(case: Case, context: SearchContext) -> Case:
    if case.judge.criterion.lacks_a_pin:
        case = _pinned(case, context)
    case = _to_fixpoint(_with_a_seed(case, context), context)
    tokens = count_tokens(checks.whole_text(case.script))
    if not case.flat or tokens < case.input_tokens or _needs_its_assertion(case, tokens) or context.is_late:
        return case
    if case.judge.criterion.trusts_primitives:  # a trace is worth more than the search that found it
        return case
    source = replace(case.back_at(0), judge=case.source)
    other = shrink(source, context.aside()).script  # the input may say the same in fewer words
    if tokens <= count_tokens(other.text):
        return case
    return _to_fixpoint(accept(source, other, "source", "python", context), context)


def _with_a_seed(case: Case, context: SearchContext) -> Case:
    with contextlib.suppress(LateError):
        for script in tuning.seeded(case.script):
            if found := tested(case, script, "seed_the_search"):
                return accept(case, found, "seed_the_search", "config", context)
    return case


def _needs_its_assertion(case: Case, tokens: int) -> bool:
    """Two results may be longer than their input: one that holds a model which the input had in a file, and a short one
    that ends in the failure which the input only prints."""
    signature = case.source.signature
    if not signature.audited and signature.fatal:
        return False
    return bool(case.observed.all(Opened)) or (not case.observed.code and tokens <= _SHORT)


def _pinned(case: Case, context: SearchContext) -> Case:
    """A wrong result is cut down to its first wrong operator, which from then on is part of the criterion.

    Cutting feeds each remaining operator the values that it really had, and drops the last operators first. What is
    left therefore ends in the first operator where TVM and the reference disagree. Every other edit changes values or
    shapes, under which a different operator may be wrong, so from then on that operator has to stay.
    """
    judge = case.judge
    if judge.criterion.setting.is_alone:
        case = shrink(shrink(case, context, _FAITHFUL), context, _DROP_STEPS)
    if context.is_late:
        return case
    with contextlib.suppress(LateError):
        operator = _last_operator(case) if judge.criterion.setting.is_alone else _blamed(case)
        case = case.requiring(SameOperator(operator), SameSteps(_needed_steps(case)))
        context.on_keep(case, None)
    return case


def _last_operator(case: Case) -> str:
    outcome = case.judge.reproduce(case.script.text) if case.judge.stored else None
    if outcome is None:
        return ""
    return next((name for name in reversed(outcome.operators) if name not in ("Constant", "getitem")), "")


def _needed_steps(case: Case) -> tuple[str, ...]:
    """Without one of these, an edited module is wrong for another reason."""
    if not case.judge.criterion.setting.is_alone:
        return ()
    statements = [each.value for each in case.script.all(ast.Expr) if dotted(each.value).startswith("sch.")]
    return tuple(sorted({callee(call) for call in (*statements, *filter(is_pass, case.script.nodes))}))


def _blamed(case: Case) -> str:
    """The user's own source cannot be cut, so the probe compares every value in the model."""
    outcome = case.judge.reproduce(case.script.text, case.judge.watching(Purpose.BLAME_OPERATOR))
    failure = outcome and case.judge.failure(outcome)
    return failure.comparison.culprit if failure and failure.comparison else ""


def _to_fixpoint(case: Case, context: SearchContext) -> Case:
    """Search, and again after each detour that gains. A detour makes a script larger before it can get smaller."""
    runner = case.judge.runner
    detours: list[tuple[Callable[[Case, SearchContext, str], Script | None], str, str]] = []
    detours += [(_inlined_siblings, "inline_modules", "python") for _ in runner.siblings]
    detours.append((_shorter_pipeline, "expand_the_pipeline", "passes"))
    case = shrink(case, context)
    if case.judge.cache.doubts:  # each of those gets a second try
        case = shrink(case, context)
    with contextlib.suppress(LateError):
        if "python" in runner.options.axes and (whole := _with_its_fixtures(case, context)):
            case = shrink(whole, context)
        for detour, by, axis in detours:
            if axis in runner.options.axes and not context.is_late and (moved := detour(case, context, by)):
                case = shrink(accept(case, moved, by, axis, context), context)
    return case


def _shorter_pipeline(case: Case, context: SearchContext, by: str) -> Script | None:
    """Expand the build into its passes, and find the shortest list of them that still fails."""
    judge, script = case.judge, case.script
    if not judge.signature.running_pass or not judge.criterion.setting.is_alone or not with_passes(script, ["print"]):
        return None
    observed = judge.reproduce(script.text, judge.watching(Purpose.RECORD))
    failure = observed and judge.failure(observed)
    chain = observed.record.chain(failure.step) if observed and failure else []
    if not observed or not chain or chain[-1].kind != "build":
        return None
    passes = observed.record.passes.get(chain[-1].id, ())
    # Between its Relax and its TIR passes a build splits the module, which no list of passes does.
    if len({made.startswith("tvm.relax.") for made in passes}) > 1:
        return None
    found = tested(case, with_passes(script, passes[-1:]), by)
    if found is None and (expanded := tested(case, with_passes(script, passes), by)):
        found = shrink(case.then(expanded, by), context.aside(), _DROP_PASSES).script
    return found if found and rank(found) < rank(script) else None


def _with_its_fixtures(case: Case, context: SearchContext) -> Case | None:
    """With no file around it from then on, or the search would drop them again for those in `conftest.py`."""
    judge = case.judge
    bare = replace(case, judge=judge.demanding(setting=replace(judge.criterion.setting, beside=())))
    script = tested(bare, with_conftests(case.script, imports.conftests(judge.runner.input)), "inline_fixtures")
    return accept(bare, script, "inline_fixtures", "python", context) if script else None


def _inlined_siblings(case: Case, _context: SearchContext, by: str) -> Script | None:
    """A script that runs alone is worth more than a shorter one that does not."""
    return tested(case, with_siblings(case.script, case.judge.runner.siblings), by)
