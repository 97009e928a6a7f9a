"""Put every output of every run to the proof, whatever the script has compared."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass

from .. import arrays, events, protocol, state
from ..chains import Execution
from ..references.reference import NoReferenceError
from . import boundaries, mismatches, proof
from . import expectation as expectations
from .expectation import Expectation
from .observations import Output
from .proof import Claim, Judgement, Ruling

_MOST_SECONDS = 20.0
_MOST_REASONS = 50


@dataclass(frozen=True)
class _Judged:
    """What the proof says of one output."""

    index: int
    judgement: Judgement
    wrong: tuple[tuple[Output, Judgement], ...] = ()  # by each reference that shows it to be wrong

    def report(self) -> None:
        for output, judgement in self.wrong:
            events.emit(protocol.Mismatched(mismatches.of_an_audit(output, judgement)))


def audit(script_failed: bool) -> boundaries.Crossing | None:
    """Report the first output that is wrong, and each before it that could not be judged.

    Where it is a module before an untrusted step that is wrong, return that boundary and report nothing of it.
    """
    known, deadline = state.current(), time.monotonic() + _MOST_SECONDS
    compared, doubts, crossing = 0, [], None
    for execution in (each for each in known.executions.all if not each.timed):
        if time.monotonic() > deadline:
            found = _without_a_reference(execution, f"the outputs before it took all of our {_MOST_SECONDS:g} s")
        else:
            found, crossing = _across_boundaries(execution, _judge_run(execution, script_failed), script_failed)
        for each in found:
            compared += each.judgement.ruling is Ruling.RIGHT
            if each.judgement.ruling is Ruling.UNCHECKED:
                what = f"{'argument' if execution.in_place else 'output'} {each.index} of `{execution.function}`"
                doubts.append(protocol.Unchecked(what, " ".join(each.judgement.reason.split())[:400]))
            each.report()
        known.has_wrong_output = crossing is not None or _is_any_wrong(found)
        if known.has_wrong_output:
            break
    count, dropped = len(doubts) + known.executions.dropped, known.executions.dropped
    if dropped:
        doubts.append(protocol.Unchecked(f"{dropped} outputs of other runs", "they were too large to keep"))
    for doubt in list(dict.fromkeys(doubts))[:_MOST_REASONS]:
        events.emit(doubt)
    events.emit(protocol.Tally(compared, count))
    return crossing


def report_wrong(executions: Iterable[Execution], script_failed: bool = False) -> None:
    """Report the wrong outputs of runs that we have made ourselves, whose other outputs are nothing to the user."""
    for execution in executions:
        for each in _judge_run(execution, script_failed):
            each.report()


def _is_any_wrong(found: list[_Judged]) -> bool:
    return any(each.wrong for each in found)


def _doubts(found: list[_Judged]) -> list[str]:
    return [each.judgement.reason for each in found if each.judgement.ruling is Ruling.UNCHECKED]


def _across_boundaries(
    execution: Execution, found: list[_Judged], script_failed: bool
) -> tuple[list[_Judged], boundaries.Crossing | None]:
    """Return what holds of a run's outputs once the modules before its untrusted steps are checked too."""
    if _is_any_wrong(found):
        return found, None
    is_exact = True  # the run's outputs are meant to be those of the model before this boundary
    try:
        for crossing in boundaries.crossings(execution):
            is_exact = is_exact and crossing.is_exact
            across = _judge_run(crossing.view, script_failed)
            if not _is_any_wrong(across) and not _doubts(across):  # the step has kept these values
                found, is_exact = across, True
                continue
            before = _judge_run(crossing.run(), script_failed) if crossing.has_steps_before else []
            if _is_any_wrong(before):
                return [], crossing
            if is_exact and _is_any_wrong(across):
                return across, None
            if doubts := _doubts(across if is_exact else before):
                raise NoReferenceError(doubts[0])
    except NoReferenceError as error:
        why = f"the module before a step that we do not trust was not checked: {error}"
        return found if _doubts(found) else _without_a_reference(execution, why), None
    return found, None


def _without_a_reference(execution: Execution, why: str) -> list[_Judged]:
    indices = range(len(execution.outputs))
    if execution.in_place:
        return [_by_the_script(execution, index, why) for index in execution.witnesses or indices[-1:]]
    return [_by_the_script(execution, index, why) for index in indices]


def _by_the_script(execution: Execution, index: int, why: str) -> _Judged:
    """Where we have no reference, an expected value of the script's own is one."""
    return _Judged(index, Judgement(Ruling.RIGHT) if index in execution.witnesses else proof.unchecked(why))


def _judge_run(execution: Execution, script_failed: bool) -> list[_Judged]:
    """Judge a run's outputs, up to the first that is wrong."""
    found = []
    for index in _results(execution):
        found.append(_judge_output(execution, index, script_failed))
        if found[-1].wrong:
            break
    return found


def _results(execution: Execution) -> list[int]:
    """Of a TIR function's arguments, return those that the script checks, or else those that are written."""
    indices = list(range(len(execution.outputs)))
    if not execution.in_place:
        return indices
    if execution.witnesses:  # the others may be scratch space
        return sorted(execution.witnesses)
    try:
        versions = [execution.outputs, expectations.for_run(execution).outputs]
    except NoReferenceError:
        versions = [execution.outputs]
    written = [i for i in indices if any(not arrays.is_same(execution.inputs[i], each[i]) for each in versions)]
    return written or indices[-1:]


def _judge_output(execution: Execution, index: int, script_failed: bool) -> _Judged:
    """An operator that is wrong alone spoils the first reference. The script's own check then chooses between two."""
    first = _by_a_reference(execution, index, script_failed, is_deeper=False)
    if not mismatches.may_go_deeper() or (first.wrong and not script_failed):
        return first
    deeper = _by_a_reference(execution, index, script_failed, is_deeper=True)
    return _Judged(index, deeper.judgement, first.wrong + deeper.wrong) if deeper.wrong else first


def _by_a_reference(execution: Execution, index: int, script_failed: bool, is_deeper: bool) -> _Judged:
    try:
        expectation = expectations.for_run(execution, is_deeper)
        output = Output(expectation, index, _claim(expectation, index, script_failed))
        judgement = proof.judge(output)
    except NoReferenceError as error:
        return _by_the_script(execution, index, str(error))
    except Exception as error:  # one output's trouble must not hide the others, nor read as a pass
        return _Judged(index, proof.unchecked(f"our check of it failed: {error!r}"))
    return _Judged(index, judgement, ((output, judgement),) if judgement.is_wrong else ())


def _claim(expectation: Expectation, index: int, script_failed: bool) -> Claim:
    execution, numpy = expectation.execution, sys.modules["numpy"]
    otherwise = Claim.FAILS if script_failed else Claim.NONE
    if execution.outputs[index].dtype.kind in "OUS" or expectation.is_near(index, execution.outputs[index]):
        return otherwise
    if index in execution.witnesses:  # a loose check may have passed with the reference's value
        return Claim.HOLDS if expectation.is_near(index, execution.witnesses[index]) else Claim.ACCEPTS
    if any((each.run, each.output) == (execution.link.id, index) for each in state.current().explained):
        return Claim.HOLDS
    held = (each for each in vars(sys.modules["__main__"]).values() if isinstance(each, (numpy.ndarray, numpy.generic)))
    is_held = any(expectation.is_near(index, each) for each in held if each.dtype.kind in "biuf")
    return Claim.HOLDS if is_held else otherwise
