"""Record each call that the script itself makes into TVM, as a digest of the call and of all that led up to it.

An object stands for the call that made it, and for each method that has been called on it since. A script whose digests
are all among those of another therefore asks nothing of TVM that the other did not.
"""

from __future__ import annotations

import hashlib
import inspect
import os
import re
import sys
import traceback
from types import FrameType
from typing import Any

from .. import events, protocol, state
from ..models.literals import as_array
from .exceptions import FAMILY, PROBE

_PLAIN = (bool, int, float, str, bytes, type(None), slice)
_MAY_CHANGE_ITS_OBJECT = re.compile(r"(?!__)|__init__|__setitem__")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _is_for_tests(module: object) -> bool:
    """What `tvm.testing` does counts as the script's own code."""
    return str(module).startswith("tvm.testing")


def _is_tvms(module: object) -> bool:
    return str(module).partition(".")[0] in FAMILY and not _is_for_tests(module)


class _CallRecorder:
    def __init__(self) -> None:
        self._folder = os.path.dirname(state.current().job.script) + os.sep
        self._origins: dict[int, tuple[Any, str]] = {}  # by id, with the object, which so keeps that id
        self._entered: list[str] = []  # the contexts in force
        self._open: list[list[str]] = []  # for each call that is under way, those that the script has made within it

    def __call__(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if not _is_tvms(frame.f_globals.get("__name__")) or not self._is_scripts(frame) or events.is_own_work():
            return None
        if code.co_name == "__exit__":
            del self._entered[-1:]
            return None
        given = dict(frame.f_locals)
        owner = given.pop("self") if code.co_name == "__init__" and "self" in given else given.get("self")
        described = [self._described(given[name]) for name in code.co_varnames if name in given]
        key = _digest(frame.f_globals["__name__"], code.co_name, type(owner).__name__, described, self._entered)
        events.emit(protocol.Called(key))
        self._open.append([])
        takes_a_definition = any(inspect.isfunction(each) or inspect.isclass(each) for each in given.values())

        def on_return(_frame: FrameType, event: str, result: Any) -> Any:
            if event == "return":
                # TVM reads the source of a definition, so only what it makes of that tells whether it has changed.
                ended = _digest(key, self._open.pop(), self._described(result) if takes_a_definition else "")
                self._ended(ended, code.co_name, owner, result)
            return on_return

        frame.f_trace_lines = False
        return on_return

    def _ended(self, key: str, name: str, owner: Any, result: Any) -> None:
        events.emit(protocol.Called(key))
        if self._open:
            self._open[-1].append(key)
        if name == "__enter__":
            self._entered.append(key)
        for thing in (result, owner if _MAY_CHANGE_ITS_OBJECT.match(name) else None):
            if not isinstance(thing, (*_PLAIN, list, tuple, dict)):
                self._origins[id(thing)] = (thing, key)

    def _is_scripts(self, frame: FrameType) -> bool:
        for caller, _ in traceback.walk_stack(frame.f_back):
            file = caller.f_code.co_filename
            if not file.startswith(PROBE) and not _is_for_tests(caller.f_globals.get("__name__")):
                return file.startswith(self._folder)
        return False

    def _described(self, value: Any) -> object:
        if id(value) in self._origins:
            return self._origins[id(value)][1]
        if isinstance(value, _PLAIN):
            return repr(value).replace(state.current().job.scratch, "")
        if isinstance(value, (list, tuple)):
            return [self._described(each) for each in value]
        if isinstance(value, dict):
            return [self._described(each) for each in value.items()]
        if _is_tvms(type(value).__module__):
            return re.sub(r"0x\w+", "", str(value))
        return _digest(as_array(value).tobytes()) if hasattr(type(value), "dtype") else type(value).__name__


def record() -> None:
    state.current().thread.is_nested = True  # our other hooks then hand each call on as it is
    sys.settrace(_CallRecorder())
