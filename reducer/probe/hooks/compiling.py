"""Steps that compile a module."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .. import events, versions
from ..models.literals import UnwritableError, literal, target_literal
from ..patching import Call, hook
from ..shared import family, record
from . import passes, steps


def install(member: family.Member, _root: Any) -> None:
    for path in member.build_functions:
        home, _, name = path.rpartition(".")
        hook(sys.modules.get(home), name, functools.partial(_build, path))


def _build(path: str, call: Call) -> Any:
    given = call.after(0)
    target, written = given.pop("target", None), ""
    options, own_pipeline = {}, False
    for name, value in given.items():
        try:
            options[name] = literal(value)
        except UnwritableError as error:
            if name == "relax_pipeline":
                own_pipeline = True
            else:
                events.degrade(f"writing the build's option {name}", error)
    if target is not None:
        with events.own_work("writing the target"):
            written = target_literal(target)
    if written.startswith("{"):  # 0.21 builds for no dict
        written = f"{versions.member().core}.target.Target({written})"
    step = record.Build(function=path, target=written, options=options, own_pipeline=own_pipeline)
    link = steps.new(step, steps.source_of(call[0]))
    link.module = call[0]
    passes.trace_default_context()
    with steps.running(link):
        result = passes.traced(call)
    steps.produced(link, result)
    if type(result).__name__ == "Executable":
        steps.produced(link, result.mod)
    return result
