"""Answers that Python would work out again and again. They change what a run costs, and nothing that it does."""

from __future__ import annotations

import inspect
import sys
import types
from typing import Any

from ..patching import wrap

_without_a_module: dict[str, int] = {}  # by the name of a frame's file: how many modules there were at that time


def install() -> None:
    wrap(inspect, "getmodule", _module_of)


def _module_of(plain: Any, thing: Any, _filename: str | None = None) -> Any:
    """TVMScript's decorators call `inspect.stack`, which searches all modules for each frame of a file that is new."""
    if not isinstance(thing, types.FrameType):
        return plain(thing, _filename)
    file, own = thing.f_code.co_filename, sys.modules.get(str(thing.f_globals.get("__name__")))
    if getattr(own, "__dict__", None) is thing.f_globals and thing.f_globals.get("__file__") == file:
        return own
    if not file.startswith("<"):
        return plain(thing, _filename)
    if _without_a_module.get(file) == len(sys.modules):
        return None
    module = plain(thing, _filename)
    if module is None:
        _without_a_module[file] = len(sys.modules)
    return module
