"""The PassContext and Target in force, as source text."""

from __future__ import annotations

from typing import Any

from .. import events, state, versions
from ..models.literals import UnwritableError, literal, target_literal


def remember(context: Any, arguments: dict[str, Any]) -> None:
    options: dict[str, Any] = {}
    if arguments.get("opt_level", 2) != 2:
        options["opt_level"] = int(arguments["opt_level"])
    for name in ("required_pass", "disabled_pass"):
        if arguments.get(name):
            options[name] = [str(item) for item in arguments[name]]
    config = {}
    for key, value in dict(arguments.get("config") or {}).items():
        try:
            literal(value)
            config[getattr(key, "value", key)] = value  # TileLang's keys are members of an enum
        except UnwritableError as error:
            events.degrade(f"writing the option {key}", error)
    if config:
        options["config"] = config
    state.current().contexts.appendleft((context, {name: literal(value) for name, value in options.items()}))


def current() -> tuple[str, str]:
    """The arguments of the PassContext, and the target."""
    tvm = versions.tvm()
    context, target = tvm.transform.PassContext.current(), tvm.target.Target.current()
    options = next((options for known, options in list(state.current().contexts) if known.same_as(context)), {})
    scope = ""
    if target is not None:
        with events.own_work("writing the target"):
            scope = target_literal(target)
    return ", ".join(f"{name}={text}" for name, text in options.items()), scope
