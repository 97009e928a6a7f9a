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
    """TVMScript's decorators call `inspect.stack`, which searches all modules for each frame that belongs to none."""
    code = thing.f_code if isinstance(thing, types.FrameType) else None
    if code is None or not code.co_filename.startswith("<"):
        return plain(thing, _filename)
    if _without_a_module.get(code.co_filename) == len(sys.modules):
        return None
    module = plain(thing, _filename)
    if module is None:
        _without_a_module[code.co_filename] = len(sys.modules)
    return module
