"""`repro_pass.py`: the last IR that still fails, reduced, with no frontend."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from reducer.findings.subject import Subject
from reducer.formatting import formatted
from reducer.judging.case import Case
from reducer.judging.judge import Judge
from reducer.judging.lessons import FailsAfresh, NeverEdit, SameCalls
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.requirements import NoNewHazards, SameFault, Valid
from reducer.probe.protocol import TENSORS
from reducer.result import PassRepro
from reducer.search.rollback import roll_back
from reducer.search.shrinking import SearchContext, shrink
from strategies.core.script import Script
from strategies.core.size import measure
from strategies.core.syntax import is_build
from strategies.flatten.origin import CannotFlattenError
from strategies.flatten.scripts import Goal, flattened, from_snapshot
from strategies.registry import STRATEGIES

_Start = tuple[Script, Judge]


def find(subject: Subject) -> PassRepro:
    signature, inspected = subject.result.signature, subject.inspected
    name, chain = signature.running_pass, inspected.record.chain(signature.last_step) if inspected else []
    if name and _is_one_pass(subject.script) and not subject.result.needs:
        return PassRepro(reason="repro.py is already the IR and the pass alone")
    if not name and (signature.stage not in ("build", "run") or signature.kind == "hang"):
        return PassRepro(reason="the failure is not inside a pass")
    if not inspected or not chain:
        return PassRepro(reason="the module before the failure could not be printed")
    if not name and chain[0].kind != "import":
        return PassRepro(reason="the failure is not inside a pass, and repro.py has no frontend")
    judge = subject.judge.under(subject.judge.criterion.alone().without(FailsAfresh, NeverEdit, SameCalls))
    if any(each.work in ("converter", "call") for each in judge.criterion.all(SameFault)):
        return PassRepro(reason="the IR is already wrong when the first pass gets it")
    start = _from_snapshots(judge, inspected) if name else _after_import(subject, judge, inspected)
    if start is None:
        return PassRepro(reason="the IR that was printed before the failure does not fail that way when parsed again")
    return _reduced(subject, *start)


def _reduced(subject: Subject, script: Script, judge: Judge) -> PassRepro:
    context = SearchContext(STRATEGIES, subject.context.deadline, subject.context.degradations, retries=False)
    case = shrink(Case.starting_at(script, judge, subject.case.observed), context)
    if judge.signature.running_pass and not _is_one_pass(case.script):  # the smaller module may now print well enough
        again = judge.reproduce(case.script.text, judge.watching(Purpose.RECORD, snapshot=judge.signature.running_pass))
        later = again and _from_snapshots(judge, again)
        if later and measure(later[0]).passes < measure(case.script).passes:
            case = shrink(case.then(later[0], "snapshot", later[1]), context)
    while not case.judge.confirm(text := formatted(case.script.text)):
        if len(case.history) == 1:
            return PassRepro(reason="the IR that was printed before the failure does not fail in a fresh process")
        case = shrink(roll_back(case, FailsAfresh(), is_late=lambda: context.is_late), context)
    if TENSORS in text:
        return PassRepro(reason="the IR fails only with the model's real tensors")
    return PassRepro(reason="it would equal repro.py") if text == subject.result.repro else PassRepro(text)


def _is_one_pass(script: Script) -> bool:
    sizes = measure(script)
    return sizes.passes == 1 and sizes.ir_functions > 0 and not any(map(is_build, script.nodes))


def _first_failing(judge: Judge, texts: Iterator[str]) -> _Start | None:
    """What the printed IR has is no hazard of an edit's making, so the first run decides which are allowed."""
    with contextlib.suppress(CannotFlattenError):
        for text in texts:
            for _ in range(judge.criterion.repeats):
                outcome = judge.run(text)
                if not outcome.failures:
                    continue
                allowed = tuple(hazard for each in judge.criterion.all(NoNewHazards) for hazard in each.allowed)
                widened = judge.requiring(NoNewHazards.beyond(outcome, outcome.failures[0], allowed))
                if widened.failure(outcome):
                    return Script(text, widened.facts(outcome)), widened
    return None


def _from_snapshots(judge: Judge, inspected: Outcome) -> _Start | None:
    core = next((step.core for step in inspected.record.steps.values()), "tvm")
    for snapshot in inspected.record.snapshots:
        # An earlier pass may be the guilty one, and have left the module ill-formed.
        lenient = (
            judge.requiring(Valid()) if snapshot.module.well_formed else judge.under(judge.criterion.without(Valid))
        )
        if found := _first_failing(lenient, from_snapshot(snapshot, core)):
            return found
    return None


def _after_import(subject: Subject, judge: Judge, inspected: Outcome) -> _Start | None:
    last = subject.result.signature.last_step
    build = next(step for step in inspected.record.chain(last) if step.kind == "build")
    printed = subject.judge.reproduce(subject.script.text, subject.judge.watching(Purpose.RECORD, cut=build.input))
    return _first_failing(judge, flattened(printed.record, Goal(last))) if printed else None
