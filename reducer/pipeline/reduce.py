"""The third stage: search to a fixpoint, with the moves that the search itself never makes."""

from __future__ import annotations

import ast
from collections.abc import Callable

from reducer.judging.judge import Judge
from reducer.judging.shrinking import Shrinking
from reducer.search.cancel import Cancel
from strategies.core.script import Script
from strategies.core.size import rank
from strategies.core.syntax import callee, dotted, is_pass
from strategies.flatten.scripts import with_passes
from strategies.flatten.siblings import with_siblings
from strategies.registry import FAITHFUL, STRATEGIES

_DROP_PASSES = [strategy for strategy in STRATEGIES if strategy.name == "drop passes"]
_DROP_STEPS = [*_DROP_PASSES, *(each for each in STRATEGIES if each.name == "drop schedule primitives")]


def first_wrong_operator(shrinking: Shrinking, script: Script) -> tuple[Script, str]:
    """Of a wrong result: the script cut down to that operator, and its name; which is empty where it is not known.

    Cutting feeds each remaining operator the values that it really had, and drops the last operators first. What is
    left therefore ends in the first operator where TVM and the reference disagree. Every other edit changes values or
    shapes, under which a different operator may be wrong, so from then on that operator has to stay.
    """
    judge = shrinking.judge
    if not judge.signature.comparison or judge.signature.is_unjudged:
        return script, ""
    if not judge.criterion.setting.is_alone:
        return script, _blamed(judge, script)
    script = shrinking.run(script, FAITHFUL)
    script = shrinking.run(script, _DROP_STEPS)
    outcome = judge.reproduce(script.text) if judge.stored and not shrinking.terms.is_late else None
    operators = [name for name in outcome.operators if name not in ("Constant", "getitem")] if outcome else []
    return script, "".join(operators[-1:])


def needed_steps(judge: Judge, script: Script) -> list[str]:
    """Of a wrong result that has been cut down. Without one of these, an edited module is wrong for another reason."""
    if not judge.signature.comparison or not judge.criterion.setting.is_alone:
        return []
    statements = [each.value for each in script.all(ast.Expr) if dotted(each.value).startswith("sch.")]
    return sorted({callee(call) for call in (*statements, *filter(is_pass, script.nodes))})


def _blamed(judge: Judge, script: Script) -> str:
    """The user's own source cannot be cut, so the probe compares every value in the model."""
    outcome = judge.reproduce(script.text, judge.watching(blame=True))
    failure = outcome and judge.failure(outcome)
    return failure.comparison.culprit if failure and failure.comparison else ""


def to_fixpoint(shrinking: Shrinking, script: Script) -> Script:
    """Search, and again after each detour that gains. A detour makes a script larger before it can get smaller."""
    runner = shrinking.judge.runner
    detours: list[tuple[Callable[[Shrinking, Script, str], Script | None], str, str]] = []
    detours += [(_inlined_siblings, "inline modules", "python") for _ in runner.siblings]
    detours.append((_shorter_pipeline, "expand the pipeline", "passes"))
    script = shrinking.run(script)
    if shrinking.judge.verdicts.doubts:  # each of those gets a second try
        script = shrinking.run(script)
    for detour, name, axis in detours:
        if axis in runner.options.axes and not shrinking.terms.is_late and (moved := detour(shrinking, script, name)):
            shrinking.accept(moved, name, axis)
            script = shrinking.run(moved)
    return script


def _holding(shrinking: Shrinking, script: Script | None, by: str) -> Script | None:
    facts = script and shrinking.judge.test(script.text, by, Cancel())
    return Script(script.text, facts) if script and facts else None


def _shorter_pipeline(shrinking: Shrinking, script: Script, by: str) -> Script | None:
    """Expand the build into its passes, and find the shortest list of them that still fails."""
    judge = shrinking.judge
    if not judge.signature.running_pass or not judge.criterion.setting.is_alone or not with_passes(script, ["print"]):
        return None
    observed = judge.reproduce(script.text, judge.watching(observe=True))
    failure = observed and judge.failure(observed)
    chain = observed.record.chain(failure.step) if observed and failure else []
    if not observed or not chain or chain[-1].kind != "build":
        return None
    passes = observed.record.passes.get(chain[-1].id, ())
    # Between its Relax and its TIR passes a build splits the module, which no list of passes does.
    if len({made.startswith("tvm.relax.") for made in passes}) > 1:
        return None
    found = _holding(shrinking, with_passes(script, passes[-1:]), by)
    if found is None and (expanded := _holding(shrinking, with_passes(script, passes), by)):
        found = shrinking.explore(expanded, _DROP_PASSES)
    return found if found and rank(found) < rank(script) else None


def _inlined_siblings(shrinking: Shrinking, script: Script, by: str) -> Script | None:
    """A script that runs alone is worth more than a shorter one that does not."""
    return _holding(shrinking, with_siblings(script, shrinking.judge.runner.siblings), by)
