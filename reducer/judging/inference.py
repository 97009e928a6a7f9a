"""Infer a sighting from what the probe logged."""

from __future__ import annotations

import collections
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reducer.judging import frames
from reducer.judging.frames import Frame
from reducer.judging.identity import Identity
from reducer.judging.sighting import Sighting
from reducer.probe.protocol import CRASH_MARK, Raised

# What the C and C++ runtimes and LLVM print before they abort. Other lines may be the script's own prints.
_LAST_WORDS = re.compile(
    r"(?m)^(?:\s+what\(\):|.*Assertion .* failed|LLVM ERROR|UNREACHABLE|Fatal Python error|terminate called"
    r"|(?:free|malloc|realloc|munmap_chunk)\(\)|double free|corrupted |\*\*\* ).*"
)
_TVM_BACKTRACE = re.compile(r"!!!!!!!.*Segfault.*", re.S)
_SIGNAL_WORDS = {"SIGSEGV": "Segmentation fault, segfault", "SIGABRT": "Aborted, abort"}
_RAISING_FRAMES = 2  # the check that failed, and its caller: many checks are in shared helpers


@dataclass(frozen=True)
class Position:
    """Where a process was when it ended."""

    running_pass: str = ""
    step: int | None = None
    stage: str = ""


def _places(found: Sequence[Frame]) -> tuple[str, ...]:
    """Only the innermost frame has its line: an outer function may reach it from several."""
    python = [frame for frame in found if frame.is_python][: frames.TOP]
    return tuple(
        frame.place if not index else re.sub(r":\d+ in ", " in ", frame.place) for index, frame in enumerate(python)
    )


def _packages(found: Sequence[Frame]) -> tuple[str, ...]:
    return tuple(frame.package for frame in found if frame.is_python)[: frames.TOP]


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in signal.Signals.__members__.values() else f"signal {number}"


def from_signal(number: int, logs: Mapping[str, str], output: str, scratch: str, where: Position) -> Sighting:
    name = signal_name(number)
    backtrace = _TVM_BACKTRACE.search(output)
    native = frames.native_frames(logs["native"], scratch) or frames.printed_frames(backtrace[0] if backtrace else "")
    cycle = frames.repeating(native)
    python = frames.library_frames(frames.dumped_frames(logs["fault"]), scratch)
    before, _, after = output.partition(CRASH_MARK)
    last_words = _LAST_WORDS.findall(before[-20_000:]) if name == "SIGABRT" else []
    details = [_SIGNAL_WORDS.get(name) or signal.strsignal(number) or "", *native[:60]]
    details += [*(frame.place for frame in python), *last_words, backtrace[0] if backtrace else after]
    identity = Identity(
        "signal",
        name,
        where.running_pass,
        where.stage,
        native=tuple(cycle or frames.crash_site(native)),
        python=() if cycle or where.stage == "run" else _places(python),
        recursion=bool(cycle),
    )
    message = last_words[-1].strip() if last_words else ""
    return Sighting(
        identity,
        message,
        step=where.step,
        packages=_packages(python),
        details="\n".join(details)[:30_000],
        stack=tuple(python),
        addresses=frames.addresses(logs["native"]),
    )


def from_hang(logs: Mapping[str, str], scratch: str, where: Position) -> Sighting:
    """By function and not by line: a loop is at another line each time that we look."""
    python = frames.library_frames(frames.dumped_frames(logs["hang"]), scratch)
    places = tuple(re.sub(r":\d+ in ", " in ", frame.place) for frame in python)
    ends_in_native = bool(where.stage) and all(frame.in_tvm for frame in python) and len(python) <= 6
    stuck_in = places[:1] if ends_in_native else places[-1:]
    identity = Identity(
        "hang", "hang", where.running_pass, where.stage, python=() if where.stage == "run" else stuck_in
    )
    return Sighting(identity, step=where.step, details="\n".join(["timeout", *places]), stack=tuple(python))


def from_exception(event: Raised, scratch: str, stage: str) -> Sighting:
    stack = [Frame(*frame) for frame in event.frames]
    frozen = event.check.statements if event.check else ()
    if event.comparison:
        return Sighting.of_comparison(
            event.comparison,
            stage,
            message=event.message,
            step=event.step,
            frozen=frozen if event.comparison.digest else (),  # otherwise our reference vouches for both sides
            details=f"AssertionError {event.shown}",
        )
    inside = frames.library_frames(stack, scratch)
    is_within_step = event.step is not None and bool(stack) and not stack[0].file.startswith(scratch)
    in_tvm = not event.check and (is_within_step or any(frame.in_tvm for frame in inside))
    raising = [frame for frame in inside[:_RAISING_FRAMES] if frame.is_native]
    native = tuple(frame.place if not index else frames.short(frame.function) for index, frame in enumerate(raising))
    python = () if stage == "run" else _places(inside)
    recursion = event.type == "RecursionError"
    if recursion:
        counts = collections.Counter(frame.function for frame in stack)
        native, python = (), tuple(sorted(f" in {name}" for name, count in counts.items() if count > 3))
    digest = event.check.digest if event.check else ""
    details = [*event.earlier, event.shown]
    details += [f"{each.file} {each.function}" for each in stack if not each.file.startswith(scratch)]
    return Sighting(
        Identity("exception", event.type, event.running_pass, stage, native, python, recursion, digest=digest),
        event.message,
        step=event.step,
        frozen=frozen,
        packages=_packages(inside),
        operator=event.operator,
        source="tvm" if in_tvm else "library" if inside else "script",
        details="\n".join(details)[:30_000],
        earlier=event.earlier,
        is_tvms_words=event.is_tvms_words,
        stack=tuple(inside),
    )
