"""Steps that print a module and parse it again, and the script's questions about a module's structure."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .. import events, protocol, state, versions
from ..audits import structure
from ..chains import Link
from ..models import tvmscript
from ..models.literals import UnwritableError, call_arguments
from ..patching import Call, hook, when_imported
from ..shared import family, record
from . import exceptions, steps

_MOST_SHOWN = 20_000


def install(member: family.Member, core: Any) -> None:
    for kind in (core.IRModule, core.ir.BaseFunc):
        hook(kind, "script", _print)
    when_imported(f"{member.core}.script", lambda module: hook(module, "from_source", _parse))
    for home in (core.ir, sys.modules.get("tvm_ffi")):
        for name in ("structural_equal", "assert_structural_equal"):
            hook(home, name, _compare)
    for path in (*member.verifiers, "tvm.relax.analysis.well_formed", "tvm.relax.analysis.check_well_formed"):
        home, _, name = path.rpartition(".")
        if home.startswith(f"{member.core}."):
            when_imported(home, functools.partial(_hook_verifier, name))


def _hook_verifier(name: str, module: Any) -> None:
    hook(module, name, _verify)


def show(before: Any, after: Any) -> None:
    def text(module: Any) -> str:
        return "" if module is None else str(module.script())[:_MOST_SHOWN]

    events.in_fork("printing the module", lambda: events.emit(protocol.Shown(text(before), text(after))))


def _print(call: Call) -> Any:
    text = call()
    try:
        state.current().texts.appendleft((str(text), call[0], call_arguments(call.args[1:], call.kwargs)))
    except UnwritableError as error:
        events.degrade("writing the arguments of script()", error)
    return text


def _parse(call: Call) -> Any:
    found = next((each for each in list(state.current().texts) if each[0] == call[0]), None)
    if found is None:
        return call()
    link = steps.new(record.Reparse(printing=found[2]), steps.source_of(found[1]))
    with steps.running(link):
        module = call()
    steps.produced(link, module)
    return module


def _verify(call: Call) -> Any:
    link = steps.producer(call[0])
    try:
        with events.nested():
            verdict = call()
    except Exception as error:
        if link and structure.report_ill_formed(link):
            exceptions.note(error, is_check=True)
        raise
    if link and verdict is False:
        structure.report_ill_formed(link)
    return verdict


def _compare(call: Call) -> Any:
    sides = [steps.producer(side) or _holder(side) for side in (call[0], call[1])]
    try:
        with events.nested():
            verdict = call()
    except ValueError as error:
        exceptions.note(error, is_check=True)
        _report_difference(sides, call)
        raise
    if verdict is False:
        _report_difference(sides, call)
    return verdict


def _holder(function: Any) -> Link | None:
    """The latest step whose module holds this function."""
    if not isinstance(function, versions.tvm().ir.BaseFunc):
        return None
    for link in structure.latest_modules():
        if any(map(function.same_as, tvmscript.as_module(link.module).functions.values())):
            return link
    return None


def _report_difference(sides: list[Link | None], call: Call) -> None:
    first, second = sides
    if first and second and first is not second and first.root is second.root:
        structure.report_different(first, second, bool(call.arguments.get("map_free_vars")))
