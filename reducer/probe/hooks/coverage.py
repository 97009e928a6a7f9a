"""Report which lines of TVM's Python run, and for which piece of work. Tracing is slow, so few runs ask for it."""

from __future__ import annotations

import dis
import os
import sys
import traceback
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from .. import events, protocol, state, versions
from ..patching import when_imported, wrap
from ..protocol import Work
from ..shared import family
from .exceptions import PROBE

_ONNX_DISPATCH, _ONNX_CONVERTER = "_convert_operator", "_impl_v"
_LEAVING = {number for name, number in dis.opmap.items() if name.startswith(("RETURN_", "YIELD_"))}


@dataclass
class _Call:
    """A call of one of TVM's Python functions that has not yet returned."""

    work: Work
    depth: int
    running_pass: str
    subject: Any = None  # the Relax call that a legalization is for
    is_muted: bool = False  # it only finds the function that does the work
    lines: set[int] = field(default_factory=set)


class _LineTracer:
    def __init__(self, folders: tuple[str, ...]) -> None:
        self._folders = folders
        self._calls: list[_Call] = []
        self._reported: set[tuple[Work, str, int]] = set()

    def __call__(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        if not frame.f_code.co_filename.startswith(self._folders) or events.is_own_work():
            return None
        if _is_importing(frame) and not self._calls:
            return None
        call = self._begun(frame)
        if not call.depth:
            events.emit(protocol.Began(call.work, call.running_pass))
        self._calls.append(call)
        return self._within

    def _begun(self, frame: FrameType) -> _Call:
        passes, outer = state.current().thread.passes, next(reversed(self._calls), None)
        running = passes[-1].name if passes else ""
        work, subject = _work_of(frame)
        if work and (outer is None or outer.work.kind != work.kind or work.kind == "converter"):
            return _Call(work, 0, running, subject, is_muted=frame.f_code.co_name == _ONNX_DISPATCH)
        if running and (outer is None or outer.running_pass != running):
            return _Call(Work("pass", running), 0, running)
        if outer is None:
            return _Call(Work("call", frame.f_code.co_name), 0, running, is_muted=not _is_scripts_call(frame))
        is_muted = _is_importing(frame) or (outer.is_muted and not frame.f_code.co_name.startswith(_ONNX_CONVERTER))
        return _Call(outer.work, outer.depth + 1, running, outer.subject, is_muted)

    def _within(self, frame: FrameType, event: str, result: Any) -> Any:
        if event == "line":
            self._calls[-1].lines.add(frame.f_lineno)
        elif event == "return":
            call = self._calls.pop()
            self._report(call, frame.f_code.co_filename)
            if not call.depth:
                _end(call, frame, result)
        return self._within

    def _report(self, call: _Call, file: str) -> None:
        new = sorted(line for line in call.lines if (call.work, file, line) not in self._reported)
        if new and not call.is_muted:
            self._reported.update((call.work, file, line) for line in new)
            events.emit(protocol.Covered(call.work, file, tuple(new), call.depth))


def _is_importing(frame: FrameType) -> bool:
    return frame.f_back is not None and frame.f_back.f_code.co_filename.startswith("<frozen importlib")


def _is_scripts_call(frame: FrameType) -> bool:
    callers = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame.f_back))
    return next((file for file in callers if not file.startswith(PROBE)), "") == state.current().job.script


def _work_of(frame: FrameType) -> tuple[Work | None, Any]:
    """Where TVM hands one operator or one function to the code for it. That code is known by what it is given."""
    code, converting = frame.f_code, state.current().converting
    if converting and frame.f_back and frame.f_back.f_code.co_name == "_run_converter":
        return converting[-1], None
    if "/legalize_ops/" not in code.co_filename and "/dlight/" not in code.co_filename:
        return None, None
    given: list[Any] = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]]
    if "/legalize_ops/" in code.co_filename and len(given) == 2 and type(given[1]).__name__ == "Call":
        return Work("legalization", str(given[1].op.name).removeprefix("relax.")), given[1]
    if "/dlight/" in code.co_filename and code.co_name == "apply" and given:
        return Work("rule", type(given[0]).__name__), None
    return None, None


def _end(call: _Call, frame: FrameType, result: Any) -> None:
    if frame.f_code.co_code[frame.f_lasti] not in _LEAVING:
        events.emit(protocol.Ended(call.work, "failed"))
        return
    is_left = call.work.kind == "legalization" and call.subject.same_as(result)
    has_declined = is_left or (call.work.kind == "rule" and result is None)
    events.emit(protocol.Ended(call.work, "declined" if has_declined else "done"))


def watch() -> None:
    """From the moment that the compiler has been imported."""
    for member in family.MEMBERS:
        when_imported(member.root, _start)
    when_imported("torch.export", _spare_torch)


def _start(_root: Any) -> None:
    member = versions.member()
    packages = filter(None, map(sys.modules.get, (member.root, member.core)))
    sys.settrace(_LineTracer(tuple(os.path.dirname(each.__file__ or "") + os.sep for each in packages)))


def _spare_torch(export: Any) -> None:
    """These make millions of calls, none of them to TVM."""
    for owner, name in ((export, "export"), (export.ExportedProgram, "run_decompositions")):
        wrap(owner, name, _untraced)


def _untraced(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    tracer = sys.gettrace()
    sys.settrace(None)
    try:
        return plain(*args, **kwargs)
    finally:
        sys.settrace(tracer)
