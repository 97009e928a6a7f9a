"""The PassContext and Target in force, as source text."""

from __future__ import annotations

import collections
import contextlib
from typing import Any

from .. import versions
from ..models.literals import UnwritableError, literal, target_literal

_made: collections.deque[tuple[Any, dict[str, Any]]] = collections.deque(maxlen=64)


def remember(context: Any, arguments: dict[str, Any]) -> None:
    options: dict[str, Any] = {}
    if arguments.get("opt_level", 2) != 2:
        options["opt_level"] = int(arguments["opt_level"])
    for name in ("required_pass", "disabled_pass"):
        if arguments.get(name):
            options[name] = [str(item) for item in arguments[name]]
    config = {}
    for key, value in dict(arguments.get("config") or {}).items():
        with contextlib.suppress(UnwritableError):
            literal(value)
            config[key] = value
    if config:
        options["config"] = config
    _made.appendleft((context, {name: literal(value) for name, value in options.items()}))


def current() -> dict[str, Any]:
    tvm = versions.tvm()
    context, target = tvm.transform.PassContext.current(), tvm.target.Target.current()
    options = next((options for known, options in list(_made) if known.same_as(context)), {})
    try:
        scope = "" if target is None else target_literal(target)
    except Exception:
        scope = ""
    return {"context": ", ".join(f"{name}={text}" for name, text in options.items()), "scope": scope}
