"""What a run comes to: its failures, and all else that the probe reported."""

from __future__ import annotations

import collections
import itertools
import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from reducer.judging import inference, messages
from reducer.judging.identity import Identity
from reducer.judging.sighting import OUT_OF_MEMORY, Sighting
from reducer.probe import protocol
from reducer.probe.confinement.calls import REFUSED
from reducer.running.runner import RawRun
from strategies.core.facts import Facts
from strategies.shared import record
from strategies.shared.values import Value

Event = TypeVar("Event", bound=protocol.Event)
_FAULTS = {"Segmentation": signal.SIGSEGV, "Abort": signal.SIGABRT, "Floating": signal.SIGFPE, "Bus": signal.SIGBUS}
_NO_DEVICE_MEMORY = re.compile(
    r"(CUDA|HIP)( error)?:? out of memory|cudaErrorMemoryAllocation|ErrorOutOfMemory"
    r"|ERROR_OUT_OF_(DEVICE_)?MEMORY|STATUS_ALLOC_FAILED|CL_MEM_OBJECT_ALLOCATION_FAILURE"
)
_ABOUT_TYPES = re.compile(r"dtype|shape|struct_info|\b(ret_)?ty\b|structural_equal")


@dataclass(frozen=True)
class Outcome:
    code: int
    timed_out: bool
    output: str
    seconds: float
    failures: tuple[Sighting, ...] = ()  # the one that most deserves to be reduced first
    foreseen: tuple[Sighting, ...] = ()  # errors that the script expects, and goes on from
    facts: Facts = field(default_factory=Facts)
    record: record.Record = field(default_factory=record.Record)
    invalid: str = ""  # why the model or module is not valid, judged without compiling it
    in_hook: bool = False  # it died in code of ours
    refused: str = ""  # the call that it was about to make when we ended it, since the input made no such call
    passes: frozenset[str] = frozenset()  # all that ran
    peak_bytes: int = 0
    events: tuple[protocol.Event, ...] = ()

    def all(self, kind: type[Event]) -> list[Event]:
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def operators(self) -> list[str]:
        return [name for event in self.all(protocol.Operators) for name in event.names]

    @property
    def build(self) -> str:
        """Return a text that changes when TVM is rebuilt or edited."""
        return "".join(event.stamp for event in self.all(protocol.Loaded))

    @property
    def traits(self) -> set[str]:
        return {trait for event in self.all(protocol.Operators) for trait in event.traits}

    def hazards(self, failure: Sighting) -> frozenset[protocol.Hazard]:
        """Return the hazards on the way to this failure."""
        chain = {step.id for step in self.record.chain(failure.last_step)}
        relevant = (event for event in self.all(protocol.Hazards) if event.step in (*chain, None) or not chain)
        return frozenset(hazard for event in relevant for hazard in event.found)

    @property
    def hidden_errors(self) -> list[protocol.Raised]:
        """Of a run with no failure: those that the script caught, and did not expect."""
        expected = {event.message for event in self.all(protocol.Foreseen)}
        return [event for event in self.all(protocol.Raised) if event.message not in expected]

    @property
    def unchecked(self) -> list[protocol.Unchecked]:
        found = list(dict.fromkeys(self.all(protocol.Unchecked)))
        if self.in_hook and self.all(protocol.Finished):
            found.append(protocol.Unchecked("the remaining outputs", "our check of them crashed, or ran out of time"))
        return found

    @property
    def lacked_device_memory(self) -> bool:
        """Runs side by side share a GPU's memory, so this says nothing about the script."""
        said = (self.output, self.invalid, *(each.message for each in self.all(protocol.Raised)))
        return any(map(_NO_DEVICE_MEMORY.search, said))

    @property
    def agrees(self) -> bool:
        """Of an audited run: compiled code ran, and each of its outputs was compared and is right."""
        is_compared = any(each.compared for each in self.all(protocol.Tally))
        return is_compared and not self.code and not self.failures and not self.unchecked

    @property
    def summary(self) -> str:
        if self.failures:
            return self.failures[0].summary
        if self.invalid and self.code:
            return f"not valid: {self.invalid}"
        return f"exits with {self.code}" if self.code else "passes"


class _Log:
    """The events of one run, by kind, and where each of its processes last was."""

    def __init__(self, run: RawRun) -> None:
        self.main = run.events[0][0] if run.events else 0
        self._by_kind: dict[type, list[tuple[int, protocol.Event]]] = collections.defaultdict(list)
        self.passes: dict[int, list[str]] = collections.defaultdict(list)
        for process, event in run.events:
            self._by_kind[type(event)].append((process, event))
            if isinstance(event, protocol.Applies) and (step := self.running(process)) is not None:
                self.passes[step].append(event.source)
        self.steps = {event.step.id: event.step for event in self.all(protocol.Stepped)}

    def with_processes(self, kind: type[Event]) -> list[tuple[int, Event]]:
        return [(process, event) for process, event in self._by_kind[kind] if isinstance(event, kind)]

    def all(self, kind: type[Event]) -> list[Event]:
        return [event for _, event in self.with_processes(kind)]

    def last(self, kind: type[Event], process: int) -> Event | None:
        found = (event for owner, event in reversed(self._by_kind[kind]) if owner == process)
        return next((event for event in found if isinstance(event, kind)), None)

    def running(self, process: int) -> int | None:
        event = self.last(protocol.Running, process)
        return event.step if event else None

    def stage(self, step: int | None) -> str:
        return self.steps[step].kind if step in self.steps else ""

    def record(self) -> record.Record:
        return record.Record(
            self.steps,
            {step: tuple(passes) for step, passes in self.passes.items()},
            {event.step: event.module for event in self.all(protocol.Printed)},
            {event.step: event.graph for event in self.all(protocol.Written)},
            {event.name: event.value for event in self.all(protocol.Stored)},
            next((event.snapshots for event in reversed(self.all(protocol.Snapshots))), ()),
        )

    def values(self) -> dict[str, dict[str, Value]]:
        merged: dict[str, dict[str, Value]] = collections.defaultdict(dict)
        for event in self.all(protocol.Values):
            for function, variables in event.functions.items():
                for name, value in variables.items():
                    known = merged[function].get(name)
                    # Under torch.export a variable reports only which of its sizes are symbolic.
                    is_partial = known is not None and value.shape is None and not value.text
                    merged[function][name] = replace(known, dynamic=value.dynamic) if known and is_partial else value
        return dict(merged)


def read(run: RawRun) -> Outcome:
    ending, log = run.ending, _Log(run)
    plain = Outcome(
        ending.code, ending.ending == "timeout", ending.output, ending.seconds, peak_bytes=ending.peak_bytes
    )
    if run.logs["refused"]:
        return replace(plain, code=REFUSED, refused=run.logs["refused"].strip())
    if ending.ending == "memory":
        return replace(plain, failures=(Sighting(Identity("signal", OUT_OF_MEMORY)),))
    if not run.is_hooked:
        if ending.code >= 0 or plain.timed_out:
            return plain
        return replace(plain, failures=(Sighting(Identity("signal", inference.signal_name(-ending.code))),))
    hook, finished = log.last(protocol.InHook, log.main), log.last(protocol.Finished, log.main)
    in_hook = bool(hook and hook.inside)
    if in_hook and finished:  # only our audit was cut short
        plain = replace(plain, code=finished.code, timed_out=False)
    values = log.values()
    variables = {*messages.bound_names(run.text), *values, *itertools.chain(*values.values())}
    vocabulary = frozenset(name for event in log.all(protocol.Operators) for name in event.names)
    found = () if in_hook and not finished else (*_deaths(run, plain, log), *_failed_checks(run, plain, log))
    steps = log.record()
    worded = [_as_played(each, steps).worded(variables, vocabulary) for each in found]
    expected = {event.message for event in log.all(protocol.Foreseen)}
    foreseen = tuple(
        each for each in worded if each.kind == "exception" and not each.fatal and each.message in expected
    )
    failures = tuple(each for each in worded if each not in foreseen)
    failed = log.steps.get(failures[0].step) if failures and failures[0].step is not None else None
    with_context = [failed] if failed and failed.context else [step for step in log.steps.values() if step.context]
    runs = [step for step in log.steps.values() if isinstance(step, record.Run)]
    facts = Facts(
        values=values,
        arguments=runs[-1].arguments if runs else (),
        reaches_tvm=bool(log.steps),
        context=with_context[-1].context if with_context else "",
        seen={text: value for event in log.all(protocol.Seen) for text, value in event.expressions.items()},
        expected=next((event.value for event in log.all(protocol.Expected)), None),
    )
    return replace(
        plain,
        failures=failures,
        foreseen=foreseen,
        facts=facts,
        record=steps,
        invalid=next((event.reason for event in log.all(protocol.Invalid)), ""),
        in_hook=in_hook,
        passes=frozenset(event.name for event in log.all(protocol.InPass)),
        events=tuple(event for _, event in run.events if not isinstance(event, _CONSUMED)),
    )


_CONSUMED = (protocol.InPass, protocol.InHook, protocol.Running, protocol.Values, protocol.Stepped, protocol.Applies)


def _as_played(failure: Sighting, steps: record.Record) -> Sighting:
    """A plain run only logs what goes wrong in MetaSchedule's builder and runner. We play that schedule again."""
    return replace(failure, audited=True) if failure.in_child and steps.is_tuned(failure.step) else failure


def _deaths(run: RawRun, plain: Outcome, log: _Log) -> Iterator[Sighting]:
    def where(process: int) -> inference.Position:
        running_pass, step = log.last(protocol.InPass, process), log.running(process)
        return inference.Position(running_pass.name if running_pass else "", step, log.stage(step))

    if plain.timed_out:
        yield inference.from_hang(run.logs, run.scratch, where(log.main))
    elif plain.code < 0 and (run.logs["fault"] or not run.logs["fault-child"]):
        number = _dumped_signal(run.logs["fault"]) or -plain.code
        yield inference.from_signal(number, run.logs, plain.output, run.scratch, where(log.main))
    elif run.logs["fault-child"]:
        process, crash = next(iter(log.with_processes(protocol.Crashed)), (run.events[-1][0], None))
        first = run.logs["fault-child"].split("\nFatal Python error")[0]
        logs = {"native": run.logs["native-child"], "fault": first}
        number = crash.signal if crash else _dumped_signal(first) or signal.SIGSEGV
        found = inference.from_signal(number, logs, plain.output, run.scratch, where(process))
        yield replace(found, fatal=False, in_child=True)


def _dumped_signal(dump: str) -> int | None:
    """We end a process whose crash handler hangs, so then only the first line of the dump names the signal."""
    return next((number for word, number in _FAULTS.items() if word in dump[:60]), None)


def _exceptions(run: RawRun, plain: Outcome, log: _Log) -> Iterator[Sighting]:
    """The one that ended the script, and then those that it printed at least in part or that ended a child."""
    has_failed_test = any(each.failed for each in log.all(protocol.Tested))  # pytest may be told to print nothing
    for process, event in sorted(log.with_processes(protocol.Raised), key=lambda pair: not pair[1].fatal):
        is_shown = messages.partly_in(event.shown.partition(": ")[2], plain.output) or event.type in plain.output
        if event.fatal or is_shown or has_failed_test:
            is_own = process == log.main
            found = inference.from_exception(event, run.scratch, log.stage(event.step))
            yield replace(found, fatal=event.fatal and is_own, in_child=not is_own)


def _failed_checks(run: RawRun, plain: Outcome, log: _Log) -> Iterator[Sighting]:
    raised = list(_exceptions(run, plain, log))
    of_tvm = [each for each in raised if each.kind == "exception" and each.source == "tvm"]
    traced = [each for each in raised if each.comparison and not each.comparison.digest]
    others = [each for each in raised if each not in of_tvm and each not in traced]
    others.sort(key=lambda each: each.name == "SystemExit")  # an exception that led to the exit says more
    yield from (each for each in of_tvm if each.fatal)
    yield from traced
    symptom = others[0] if others else Sighting(Identity("exception", ""))
    is_fatal = bool(plain.code) and not any(each.fatal for each in of_tvm)
    seen: dict[str, Any] = {"fatal": is_fatal, "frozen": symptom.frozen, "details": symptom.details}
    for mismatch in log.all(protocol.Mismatched):
        yield Sighting.of_comparison(mismatch.comparison, audited=True, **seen)
    for event in log.all(protocol.Breached):
        if _is_meant(event.breach, symptom):
            yield Sighting.of_breach(event.breach, **seen)
    yield from (each for each in of_tvm if not each.fatal)
    yield from others


def _is_meant(breach: record.Breach, symptom: Sighting) -> bool:
    """Whether this is what the script is about."""
    if breach.rule == "types":
        return not symptom.name or bool(_ABOUT_TYPES.search(" ".join(symptom.frozen)))
    is_between_pipelines = breach.rule == "same structure" and " against " in breach.guilty
    return bool(symptom.name) or not is_between_pipelines
