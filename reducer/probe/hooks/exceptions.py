"""Record the exceptions that a script dies of, and those that it catches and prints."""

from __future__ import annotations

import dis
import os
import sys
import threading
import traceback
from types import FrameType, TracebackType
from typing import Any

from .. import events, protocol, state
from ..audits import expected_errors, own_checks
from ..models import nodes
from ..patching import when_imported, wrap
from ..shared import family
from . import pytest_sessions

PROBE = os.path.dirname(os.path.dirname(__file__))
FAMILY = ("tvm_ffi", *(each.root for each in family.MEMBERS))
_NOTES = "_tvm_reduce_notes"
_LONGEST_CHAIN = 20
_MOST_RECORDED = 50  # a fuzzing loop may catch thousands


def note(error: BaseException, **facts: Any) -> None:
    """Attach what is known where the exception passes by; the innermost note of each kind wins."""
    vars(error)[_NOTES] = {**facts, **vars(error).get(_NOTES, {})}


def record(error: BaseException, fatal: bool) -> None:
    known = state.current()
    noted = vars(error).setdefault(_NOTES, {})
    if not fatal and (noted.get("recorded") or known.exceptions_recorded >= _MOST_RECORDED):
        return
    noted["recorded"] = True
    known.exceptions_recorded += 1
    cause = _root_cause(error)
    if not fatal:
        with events.own_work("reading how the script handles an error"):
            expected_errors.note(error, _message(error))
    notes = {**noted, **vars(cause).get(_NOTES, {})}
    if known.device_fault and isinstance(cause, known.device_fault[1]):
        notes["step"] = known.device_fault[0]  # the fault sticks, and shows in whatever uses the device next
    stack = [each for each in traceback.walk_tb(cause.__traceback__) if not _file(each[0]).startswith(PROBE)][::-1]
    is_check = notes.get("is_check") or (not _in_tvm(cause) and "step" not in notes)
    comparison = notes.get("comparison")
    if is_check and comparison is None and isinstance(cause, (AssertionError, SystemExit)):
        comparison = known.failed_comparison
    events.emit(
        protocol.Raised(
            type=type(cause).__name__,
            message=_message(error),
            shown=f"{type(error).__name__}: {_text(error)}"[:20_000],
            frames=tuple((_file(frame), line or 0, frame.f_code.co_name) for frame, line in stack[:200]),
            fatal=fatal,
            step=notes.get("step"),
            running_pass=notes.get("running_pass", ""),
            operator=_converted_operator(stack),
            check=_check(stack, bool(notes.get("is_check"))) if is_check else None,
            comparison=comparison,
            earlier=tuple(f"{type(each).__name__}: {_text(each)}"[:2000] for each in _handled(cause)),
            is_tvms_words=bool(stack) and _is_raised_by_tvm(cause),
        )
    )


def _handled(error: BaseException) -> list[BaseException]:
    """Those that TVM had caught and was handling, the first one first. A fallback that fails hides the real trouble."""
    chain: list[BaseException] = []
    earlier = error.__cause__ or error.__context__
    while earlier is not None and len(chain) < _LONGEST_CHAIN and _is_caught_by_tvm(earlier):
        chain.insert(0, earlier)
        earlier = earlier.__cause__ or earlier.__context__
    return [each for each in chain if _text(each) != _text(error)]


def _is_caught_by_tvm(error: BaseException) -> bool:
    return error.__traceback__ is not None and _is_tvms(error.__traceback__.tb_frame)


def _is_raised_by_tvm(error: BaseException) -> bool:
    """A library's function that is written in C has no frame, so the innermost one has to be at a `raise`."""
    innermost = _innermost(error)
    if innermost is None or not _file(innermost.tb_frame).endswith(".py"):
        return True
    is_at_raise = innermost.tb_frame.f_code.co_code[innermost.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return is_at_raise and _is_tvms(innermost.tb_frame)


def record_exit(request: SystemExit) -> None:
    """An exit code is a check's verdict only where the script itself gives it, and no test runner."""
    innermost = list(traceback.walk_tb(request.__traceback__))[-1][0]
    if _file(innermost) == state.current().job.script or "_sitebuiltins" in _file(innermost):
        record(request, fatal=True)


def _file(frame: FrameType) -> str:
    return frame.f_code.co_filename


def _check(stack: list[tuple[FrameType, int]], is_comparison: bool) -> protocol.Check | None:
    own = [(frame, line) for frame, line in stack if _file(frame) == state.current().job.script]
    if own:
        with events.own_work("freezing the script's check"):
            return own_checks.describe(own, is_comparison)
    return None


def _converted_operator(stack: list[tuple[FrameType, int]]) -> str:
    for frame, _ in reversed(stack):
        if "/relax/frontend/" in _file(frame) and "check_for" not in frame.f_code.co_name:
            operator, node = frame.f_locals.get("op_name"), frame.f_locals.get("node")
            if isinstance(operator, str):
                return operator
            if nodes.is_torch_operator(node):
                return nodes.torch_operator(node)
    return ""


def _message(error: BaseException) -> str:
    """Another compiler's diagnostics come last, after all the source that it was given."""
    text = _text(_root_cause(error))
    return text if len(text) <= 20_000 else f"{text[:12_000]}\n...\n{text[-7_900:]}"


def _escaped(error: BaseException) -> None:
    """To a test runner, or out of a thread."""
    record(error, fatal=False)
    expected_errors.withdraw(_message(error))


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # a script's own __str__ may raise anything
        return ""


def _root_cause(error: BaseException) -> BaseException:
    """The exception that left TVM, where a script or TVM's parser has wrapped it in another."""
    chain = [error]
    while len(chain) < _LONGEST_CHAIN:
        last = chain[-1]
        is_its_own = _in_tvm(last) and not _is_diagnostic(last) and not _has_borrowed_traceback(last)
        earlier = last.__cause__ or (None if is_its_own else last.__context__)
        if earlier is None:
            break
        chain.append(earlier)
    return next((link for link in reversed(chain) if _in_tvm(link)), error)


def _innermost(error: BaseException | None) -> TracebackType | None:
    entry = error.__traceback__ if error else None
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry


def _has_borrowed_traceback(error: BaseException) -> bool:
    """`torch.compile` wraps its backend's error in one of its own, and gives that the same traceback."""
    return error.__context__ is not None and _innermost(error) is _innermost(error.__context__)


def _is_diagnostic(error: BaseException) -> bool:
    return type(error).__name__ == "DiagnosticError"


def _in_tvm(error: BaseException) -> bool:
    return any(_is_tvms(frame) for frame, _ in traceback.walk_tb(error.__traceback__))


def _is_tvms(frame: FrameType) -> bool:
    """Python code goes by its module, since a user's folder may be named `tvm` too. A C++ frame has only a path."""
    if _file(frame).endswith(".py"):
        return str(frame.f_globals.get("__name__")).partition(".")[0] in FAMILY
    return any(folder in FAMILY for folder in _file(frame).split("/"))


class _Stream:
    """stdout or stderr: writing while the script handles an exception makes that a printed exception."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> Any:
        error = sys.exc_info()[1]
        handler = error.__traceback__.tb_frame.f_code.co_filename if error and error.__traceback__ else ""
        if isinstance(error, Exception) and handler == state.current().job.script:
            record(error, fatal=False)
        return self._stream.write(text)


def watch() -> None:
    sys.stdout, sys.stderr = _Stream(sys.stdout), _Stream(sys.stderr)
    wrap(threading, "excepthook", _in_thread)
    pytest_sessions.watch()
    when_imported("_pytest.runner", lambda runner: wrap(runner.CallInfo, "__init__", _in_pytest))
    when_imported("unittest.result", lambda module: wrap(module.TestResult, "_exc_info_to_string", _in_unittest))


def _in_thread(original: Any, report: Any) -> None:
    if isinstance(report.exc_value, Exception):
        _escaped(report.exc_value)
    original(report)


def _in_pytest(original: Any, call: Any, *args: Any, **kwargs: Any) -> None:
    original(call, *args, **kwargs)
    if call.excinfo is not None and isinstance(call.excinfo.value, Exception):
        _escaped(call.excinfo.value)


def _in_unittest(original: Any, result: Any, info: Any, test: Any) -> Any:
    _escaped(info[1])
    return original(result, info, test)
