"""Record the exceptions that a script dies of, and those that it catches and prints."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import threading
import traceback
from types import FrameType
from typing import Any

from .. import events
from ..patching import when_imported, wrap

_PROBE = os.path.dirname(os.path.dirname(__file__))
_NOTES = "_tvm_reduce_notes"
_MOST_RECORDED = 50  # a fuzzing loop may catch thousands


def note(error: BaseException, **facts: Any) -> None:
    """Attach what is known where the exception passes by; the innermost note of each kind wins."""
    vars(error)[_NOTES] = {**facts, **vars(error).get(_NOTES, {})}


_recorded = 0
_next_assertion: dict[str, Any] = {}


def note_next_assertion(facts: dict[str, Any]) -> None:
    _next_assertion.clear()
    _next_assertion.update(facts)


def record(error: BaseException, fatal: bool) -> None:
    global _recorded
    notes = vars(error).setdefault(_NOTES, {})
    if not fatal and (notes.get("recorded") or _recorded >= _MOST_RECORDED):
        return
    notes["recorded"] = True
    _recorded += 1
    cause = _root_cause(error)
    stack = list(traceback.walk_tb(cause.__traceback__))
    frames = [
        [frame.f_code.co_filename, line or 0, frame.f_code.co_name]
        for frame, line in reversed(stack)
        if not frame.f_code.co_filename.startswith(_PROBE)
    ]
    own = next(((f, line) for f, line in reversed(stack) if f.f_code.co_filename == events.job["script"]), None)
    events.emit(
        "exception",
        type=type(cause).__name__,
        message=_text(cause)[:20_000],
        shown=f"{type(error).__name__}: {_text(error)}"[:20_000],
        frames=frames[:200],
        fatal=fatal,
        operands=_operands(*own) if own and isinstance(cause, AssertionError) else "",
        notes={
            **(_next_assertion if isinstance(cause, AssertionError) else {}),
            **notes,
            **vars(cause).get(_NOTES, {}),
        },
    )


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _root_cause(error: BaseException) -> BaseException:
    """The exception that left TVM, where a script or TVM's parser has wrapped it in another."""
    chain = [error]
    while len(chain) < 20:
        last = chain[-1]
        earlier = last.__cause__ or (None if _in_tvm(last) and not _is_diagnostic(last) else last.__context__)
        if earlier is None:
            break
        chain.append(earlier)
    return next((link for link in reversed(chain) if _in_tvm(link)), error)


def _is_diagnostic(error: BaseException) -> bool:
    return type(error).__name__ == "DiagnosticError"


def _in_tvm(error: BaseException) -> bool:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(re.search(r"/tvm(_ffi)?/", file) for file in files)


def _operands(frame: FrameType, line: int) -> str:
    """A digest of the arrays and numbers that the script's own failing check looked at."""
    import ast

    with open(frame.f_code.co_filename, encoding="utf-8") as file:
        statements = [node for node in ast.walk(ast.parse(file.read())) if isinstance(node, ast.stmt)]
    around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    if not around:
        return ""
    guards = [node.test for node in around if isinstance(node, ast.If) and isinstance(around[-1], ast.Raise)]
    check = guards[-1] if guards else getattr(around[-1], "test", around[-1])
    digest = hashlib.sha256(ast.dump(check).encode())
    scope = {**frame.f_globals, **frame.f_locals}
    for name in sorted({node.id for node in ast.walk(check) if isinstance(node, ast.Name)} & scope.keys()):
        digest.update(fingerprint(scope[name]))
    return digest.hexdigest()[:16]


def fingerprint(value: Any) -> bytes:
    try:
        if isinstance(value, (list, tuple)):
            return b"".join(map(fingerprint, value))
        if isinstance(value, type) or callable(value):
            return b""
        for method in ("detach", "numpy", "tobytes", "script"):
            value = getattr(value, method)() if hasattr(value, method) else value
        return value if isinstance(value, bytes) else re.sub(r"0x\w+", "", str(value)).encode()
    except Exception:
        return b""


class _Stream:
    """stdout or stderr: writing while the script handles an exception makes that a printed exception."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> Any:
        error = sys.exc_info()[1]
        handler = error.__traceback__.tb_frame.f_code.co_filename if error and error.__traceback__ else ""
        if isinstance(error, Exception) and handler == events.job["script"]:
            record(error, fatal=False)
        return self._stream.write(text)


def watch() -> None:
    sys.stdout, sys.stderr = _Stream(sys.stdout), _Stream(sys.stderr)
    wrap(threading, "excepthook", _in_thread)
    when_imported("_pytest.runner", lambda runner: wrap(runner.CallInfo, "__init__", _in_pytest))
    when_imported("unittest.result", lambda module: wrap(module.TestResult, "_exc_info_to_string", _in_unittest))


def _in_thread(original: Any, report: Any) -> None:
    if isinstance(report.exc_value, Exception):
        record(report.exc_value, fatal=False)
    original(report)


def _in_pytest(original: Any, call: Any, *args: Any, **kwargs: Any) -> None:
    original(call, *args, **kwargs)
    if call.excinfo is not None and isinstance(call.excinfo.value, Exception):
        record(call.excinfo.value, fatal=False)


def _in_unittest(original: Any, result: Any, info: Any, test: Any) -> Any:
    record(info[1], fatal=False)
    return original(result, info, test)
