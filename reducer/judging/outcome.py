"""What happened in one run, read from its logs."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reducer.judging import inference, messages
from reducer.judging.signature import Signature
from reducer.probe.events import WIRE
from reducer.running.job import Job
from reducer.running.server import Ending
from strategies.core.facts import Facts
from strategies.flatten.record import Record, Snapshot, Step
from strategies.shared.values import Value

_FAULTS = {"Segmentation": signal.SIGSEGV, "Abort": signal.SIGABRT, "Floating": signal.SIGFPE, "Bus": signal.SIGBUS}


@dataclass(frozen=True)
class Outcome:
    code: int
    timed_out: bool
    output: str
    seconds: float
    failures: tuple[Signature, ...] = ()  # the one that ended the script, and then those that it caught and printed
    facts: Facts = field(default_factory=Facts)
    record: Record = field(default_factory=Record)
    invalid: str = ""  # why the model or module is not valid, judged without compiling it
    in_hook: bool = False  # it died in code of ours
    ill_formed_after: str = ""
    writes: tuple[tuple[str, str], ...] = ()
    tvm: str = ""  # the folder that TVM was imported from
    notes: tuple[str, ...] = ()  # errors within hooks

    @property
    def summary(self) -> str:
        if self.failures:
            return self.failures[0].summary
        return (
            "passes" if not self.code else f"not valid: {self.invalid}" if self.invalid else f"exits with {self.code}"
        )


def _events(path: Path) -> Iterator[dict[str, Any]]:
    with contextlib.suppress(OSError), path.open(errors="replace") as file:
        for line in file:
            with contextlib.suppress(ValueError):  # the last line of a process that was killed
                yield WIRE.loads(line)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


class _Log:
    """The probe's events, gathered."""

    def __init__(self, path: Path) -> None:
        self.steps: dict[int, dict[str, Any]] = {}
        self.values: dict[str, dict[str, Value]] = {}
        self.stored: dict[str, Value] = {}
        self.seen: dict[str, str] = {}
        self.snapshots: list[Snapshot] = []
        self.exceptions: list[dict[str, Any]] = []
        self.lists: dict[str, list[dict[str, Any]]] = {"write": [], "note": []}
        self.last: dict[str, dict[str, Any]] = {}
        for event in _events(path):
            self._take(event.pop("event"), event)

    def _take(self, kind: str, event: dict[str, Any]) -> None:
        self.last[kind] = event
        if kind in ("step", "detail"):
            self.steps.setdefault(event["id"], {"passes": []}).update(event)
        elif kind == "applies" and self.running in self.steps:
            self.steps[self.running]["passes"].append(event["source"])
        elif kind == "values":
            for function, variables in event["functions"].items():
                for name, value in variables.items():
                    known = self.values.setdefault(function, {})
                    known[name] = (
                        replace(known[name], dynamic=value.dynamic) if name in known and value.shape is None else value
                    )
        elif kind == "seen":
            self.seen |= event["expressions"]
        elif kind == "stored":
            self.stored |= event["values"]
        elif kind == "snapshots":
            self.snapshots = []
        elif kind == "snapshot":
            module = event["module"]
            self.snapshots.append(Snapshot(module, tuple(event["passes"]), event["context"], event["scope"]))
        elif kind == "exception":
            self.exceptions.append(event)
        elif kind in self.lists:
            self.lists[kind].append(event)

    def latest(self, kind: str, key: str) -> Any:
        return self.last.get(kind, {}).get(key)

    @property
    def running(self) -> Any:
        return self.latest("running", "id")


def _step(fields: Mapping[str, Any]) -> Step:
    parts: dict[str, Any] = {**fields, "passes": tuple(fields["passes"])}
    return Step(**parts)


def read(job: Job, ending: Ending, variables: frozenset[str]) -> Outcome:
    plain = Outcome(ending.code, ending.ending == "timeout", ending.output, ending.seconds)
    if job.mode == "command":
        return plain
    log = _Log(Path(job.logs) / "events")
    steps = {number: _step(fields) for number, fields in log.steps.items() if "kind" in fields}
    variables |= {name for function, names in log.values.items() for name in (function, *names)}
    in_hook = bool(log.latest("hook", "inside"))
    failures = () if in_hook else tuple(_failures(job, ending, log, steps, variables))
    failed = steps.get(failures[0].step) if failures and failures[0].step is not None else None
    relevant = [failed] if failed and failed.context else [step for step in steps.values() if step.context]
    ill_formed = any(not step.well_formed for step in steps.values())
    return replace(
        plain,
        failures=failures,
        facts=Facts(
            values=log.values,
            arguments=next((step.arguments for step in reversed(steps.values()) if step.kind == "run"), ()),
            seen=log.seen,
            reaches_tvm=bool(steps),
            context=relevant[-1].context if relevant else "",
        ),
        record=Record(steps, log.stored, tuple(log.snapshots)),
        invalid=log.latest("invalid", "reason") or ("the module is not well-formed" if ill_formed else ""),
        in_hook=in_hook,
        ill_formed_after=log.latest("ill_formed", "after") or "",
        writes=tuple(dict.fromkeys((event["action"], event["path"]) for event in log.lists["write"])),
        tvm=log.latest("tvm", "path") or "",
        notes=tuple(event["text"] for event in log.lists["note"]),
    )


def _failures(
    job: Job, ending: Ending, log: _Log, steps: Mapping[int, Step], variables: frozenset[str]
) -> Iterator[Signature]:
    def stage(number: Any) -> str:
        return steps[number].kind if number in steps else ""

    if ending.code < 0 or ending.ending == "timeout":
        logs = {name: _text(Path(job.logs) / name) for name in ("native", "fault", "hang")}
        where = {"running_pass": log.latest("pass", "name") or "", "step": log.running, "stage": stage(log.running)}
        if ending.ending == "timeout":
            yield inference.from_hang(logs, job.scratch, **where)
        else:
            # We end a process whose crash handler hangs, so then only the first line of the dump names the signal.
            first = next((number for word, number in _FAULTS.items() if word in logs["fault"][:60]), -ending.code)
            yield inference.from_signal(first, logs, ending.output, job.scratch, variables=variables, **where)
    for event in sorted(log.exceptions, key=lambda event: not event["fatal"]):
        shown = event["shown"].partition(": ")[2] or event["type"]
        if event["fatal"] or messages.appears_in(shown, ending.output):
            number = event["notes"].get("step")
            yield inference.from_exception(event, job.scratch, stage=stage(number), variables=variables)
