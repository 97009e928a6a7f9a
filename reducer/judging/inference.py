"""Infer signatures from what the probe logged."""

from __future__ import annotations

import collections
import re
import signal
from collections.abc import Mapping, Sequence
from typing import Any

from reducer.judging import frames
from reducer.judging.frames import Frame
from reducer.judging.signature import Signature
from reducer.probe.protocol import CRASH_MARK, Raised

# What the C and C++ runtimes and LLVM print before they abort. Other lines may be the script's own prints.
_LAST_WORDS = re.compile(
    r"(?m)^(?:\s+what\(\):|.*Assertion .* failed|LLVM ERROR|UNREACHABLE|Fatal Python error|terminate called"
    r"|(?:free|malloc|realloc|munmap_chunk)\(\)|double free|corrupted |\*\*\* ).*"
)
_TVM_BACKTRACE = re.compile(r"!!!!!!!.*Segfault.*", re.S)
_SIGNAL_WORDS = {"SIGSEGV": "Segmentation fault, segfault", "SIGABRT": "Aborted, abort"}
_RAISING_FRAMES = 2  # the check that failed, and its caller: many checks are in shared helpers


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


def from_signal(number: int, logs: Mapping[str, str], output: str, scratch: str, **where: Any) -> Signature:
    name = signal_name(number)
    backtrace = _TVM_BACKTRACE.search(output)
    native = frames.native_frames(logs["native"], scratch) or frames.printed_frames(backtrace[0] if backtrace else "")
    cycle = frames.repeating(native)
    python = frames.library_frames(frames.dumped_frames(logs["fault"]), scratch)
    before, _, after = output.partition(CRASH_MARK)
    last_words = _LAST_WORDS.findall(before[-20_000:]) if name == "SIGABRT" else []
    crash_output = [*last_words, backtrace[0] if backtrace else after]
    return Signature(
        "signal",
        name,
        native=tuple(cycle or frames.crash_site(native)),
        python=() if cycle or where["stage"] == "run" else _places(python),
        packages=_packages(python),
        recursion=bool(cycle),
        message=last_words[-1].strip() if last_words else "",
        details="\n".join(
            [
                _SIGNAL_WORDS.get(name) or signal.strsignal(number) or "",
                *native[:60],
                *(f.place for f in python),
                *crash_output,
            ]
        )[:30_000],
        **where,
    )


def from_hang(logs: Mapping[str, str], scratch: str, **where: Any) -> Signature:
    """By function and not by line: a loop is at another line each time that we look."""
    python = frames.library_frames(frames.dumped_frames(logs["hang"]), scratch)
    places = tuple(re.sub(r":\d+ in ", " in ", frame.place) for frame in python)
    ends_in_native = bool(where["stage"]) and all(frame.in_tvm for frame in python) and len(python) <= 6
    return Signature(
        "hang",
        "hang",
        python=() if where["stage"] == "run" else places[:1] if ends_in_native else places[-1:],
        details="\n".join(["timeout", *places]),
        **where,
    )


def from_exception(event: Raised, scratch: str, **where: Any) -> Signature:
    stack = [Frame(*frame) for frame in event.frames]
    common = {"step": event.step, "frozen": event.check.statements if event.check else (), **where}
    if event.comparison:
        comparison, details = event.comparison, f"AssertionError {event.shown}"
        if not comparison.digest:  # our reference vouches for both sides, so what the check names may shrink
            common["frozen"] = ()
        return Signature(
            "mismatch", comparison.function, message=event.message, comparison=comparison, details=details, **common
        )
    inside = frames.library_frames(stack, scratch)
    is_within_step = event.step is not None and bool(stack) and not stack[0].file.startswith(scratch)
    in_tvm = not event.check and (is_within_step or any(frame.in_tvm for frame in inside))
    raising = [frame for frame in inside[:_RAISING_FRAMES] if frame.is_native]
    native = tuple(frame.place if not index else frames.short(frame.function) for index, frame in enumerate(raising))
    python = () if where["stage"] == "run" else _places(inside)
    recursion = event.type == "RecursionError"
    if recursion:
        counts = collections.Counter(frame.function for frame in stack)
        native, python = (), tuple(sorted(f" in {name}" for name, count in counts.items() if count > 3))
    return Signature(
        "exception",
        event.type,
        running_pass=event.running_pass,
        native=native,
        python=python,
        message=event.message,
        recursion=recursion,
        operands=event.check.digest if event.check else "",
        packages=_packages(inside),
        operator=event.operator,
        source="tvm" if in_tvm else "library" if inside else "script",
        details="\n".join([event.shown, *(f"{f.file} {f.function}" for f in stack if not f.file.startswith(scratch))])[
            :30_000
        ],
        **common,
    )
