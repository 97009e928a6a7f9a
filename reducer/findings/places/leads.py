"""From the fault to the places that a maintainer should read first. Nothing is named that no run points to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from reducer.experiments import traces
from reducer.experiments.traces import Trace
from reducer.findings.fault import LEGALIZE, Fault
from reducer.findings.places.pointing import Pointer
from reducer.findings.subject import Subject
from reducer.judging.frames import GENERATED
from reducer.probe.protocol import Work
from reducer.result import SourcePlace

_MOST, _MOST_OPERATORS = 5, 6
_FOR_ONE_OPERATOR = ("converter", "legalization", "rule")
# These only reject what their caller has made: inline helpers, constructors, type inference, verifiers, the runtime.
_REJECTS = re.compile(r"\.h$|/(ir|runtime)/|(?<!src)/op/|[Vv]erif|well_formed|codegen_vm|make_packed_api")


def find(subject: Subject, fault: Fault) -> tuple[SourcePlace, ...]:
    traced = traces.traces_of(subject.table)
    outcome = (
        traced.failing.outcome if traced else subject.inspected or subject.judge.latest_outcome(subject.script.text)
    )
    failure = outcome and subject.judge.failure(outcome)
    if not outcome or not failure:
        return ()
    return places(fault, Pointer(outcome, failure, traced, subject.inspected or outcome))


def places(fault: Fault, to: Pointer) -> tuple[SourcePlace, ...]:
    distinct: dict[object, SourcePlace] = {}
    for place in _in_order(fault, to):
        if place.function or all(each.file != place.file for each in distinct.values()):
            distinct.setdefault((place.file, place.function), place)
    return tuple(distinct.values())[:_MOST]


def _in_order(fault: Fault, to: Pointer) -> Iterator[SourcePlace]:
    """What a run has pointed to comes before a guess from a name, and the maker of a thing before its checker."""
    is_in_a_kernel = to.failure.identity.native[:1] == (GENERATED,)  # its callers only launch it
    native = list(to.native()) if fault.is_symptom and not is_in_a_kernel else []
    works = _works(fault, to)
    python = list(to.python(works, is_failing=fault.is_symptom))
    if fault.is_symptom and to.interrupted and to.interrupted.kind in _FOR_ONE_OPERATOR:
        yield from python
        yield from native[:1]
        return
    deciding = [each for each in native if not _REJECTS.search(f"{each.function} {each.file}")]
    yield from deciding
    yield from python
    yield from native[:1]
    if fault.suspects:
        for name in reversed(fault.suspects):
            yield from to.source_of(Work("pass", name))
    elif not python and not (deciding and fault.work and fault.work.kind == "stage"):
        yield from to.source_of(fault.work)


def _works(fault: Fault, to: Pointer) -> list[Work]:
    """Return the pieces of TVM's Python that belong to the fault."""
    if to.traces is None:
        return []
    trace, work = to.traces.failing, fault.work
    operators = [each for each in trace.works(*_FOR_ONE_OPERATOR) if each.name not in ("Constant", "getitem")]
    if fault.is_symptom and to.interrupted and to.interrupted.kind in _FOR_ONE_OPERATOR:
        return [to.interrupted]
    if fault.suspects:
        return []
    work = work or Work("stage", "")
    if work.kind == "converter" and fault.check and fault.check.broken == "values":
        return [
            work,
            *(each for each in operators if each.kind == "legalization" and each.name not in fault.right_kernels),
        ]
    if work.kind == "pass":  # another pass may legalize too, as to fold constants, and that is not its own code
        within = [each for each in trace.works_in(work.name) if each.kind != "legalization" or work.name == LEGALIZE]
        declined = [each for each in within if trace.has_declined(each)]
        if any(each.kind == "rule" and each not in declined for each in within):
            declined = []  # one rule has made the schedule, and the others only left that to it
        elif needed := [each for each in declined if any(_is_done(each, other) for other in to.traces.passing)]:
            declined = needed
        return [*(declined or within), *([Work("converter", fault.operator)] if fault.operator else [])]
    if work.kind == "legalization" and work not in operators:  # a pass that is written in Python has made the kernel
        return trace.works("pass")
    if work.kind != "stage":
        return [work]
    operators = [each for each in operators if each.kind != "rule" or not trace.has_declined(each)]
    if fault.operator:
        operators = [each for each in operators if each.kind != "converter" or each.name == fault.operator]
    elif work.name == "import":
        operators = [each for each in operators if each.kind == "converter"] if to.failure.is_unjudged else []
    if operators and len({each.name for each in operators if each.kind != "rule"}) <= _MOST_OPERATORS:
        return operators  # the repro has been cut down to the operators that the failure needs
    return [to.interrupted] if to.interrupted else []


def _is_done(work: Work, trace: Trace) -> bool:
    return work in trace.works(work.kind) and not trace.has_declined(work)
