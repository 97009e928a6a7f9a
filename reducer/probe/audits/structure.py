"""The structural properties: a pass keeps a module well-formed and keeps its types, and two routes give one module."""

from __future__ import annotations

import math
import re
import sys
from dataclasses import replace
from typing import Any

from .. import events, protocol, state, versions
from ..chains import Change, Link
from ..models import tvmscript
from ..shared import record
from . import hazards


def latest_modules() -> list[Link]:
    return [link for thing, _, link in list(state.current().products) if tvmscript.is_ir(thing)]


def _changes(link: Link) -> list[Change]:
    return [change for each in link.chain() for change in each.changes]


def report_ill_formed(link: Link) -> bool:
    """The script has found this step's module ill-formed. False where it was so from the start."""
    with events.own_work("finding the pass that leaves ill-formed IR"):
        check = versions.failing_verifier(tvmscript.as_module(link.module))
        # Lowering passes through states that the verifier rejects; those that a later pass mends are no clue.
        guilty = next((each for each in reversed(_changes(link)) if versions.is_well_formed(each.before)), None)
        is_imported = guilty is None and isinstance(link.root.step, record.Import)
        if check and ((guilty and not guilty.is_scripts_own) or is_imported):
            name = guilty.name if guilty else ""
            events.emit(protocol.Breached(record.Breach("well-formed", link.id, name, check=check)))
            return True
    return False


def report_different(first: Link, second: Link, maps_variables: bool) -> None:
    earlier, later = sorted((first, second), key=lambda link: link.id)
    routes = [[change.name for change in _changes(link)] for link in (earlier, later)]
    added = routes[1][len(routes[0]) :]
    if earlier in later.chain() and added and routes[0][-len(added) :] != added:
        return  # a pass is meant to change the module, unless it has just run
    # Dropping a pass from one route would make the two differ with no bug, so the routes are part of the failure.
    passes = ", ".join(added) if earlier in later.chain() else " against ".join(map(", ".join, routes))
    with events.own_work("comparing two modules"):
        try:
            versions.tvm().ir.assert_structural_equal(first.module, second.module, maps_variables)
        except ValueError as error:
            path = re.search(r"<root>\S*", str(error))
            part = re.findall(r"\.([A-Za-z_]+)", path[0]) if path else []
            option = ", map_free_vars=True" if maps_variables else ""
            check = f"{versions.structural_equal()}({{other}}, {{module}}{option})"
            detail = f"they differ at {path[0].rstrip(':')}" if path else ""
            breach = record.Breach("same structure", later.id, passes, earlier.id, check, "".join(part[-1:]), detail)
            events.emit(protocol.Breached(breach))


def _result_types(module: Any) -> dict[str, Any]:
    relax = versions.relax()
    functions = {str(name.name_hint): each for name, each in module.functions.items()} if relax else {}
    public = {name: f for name, f in functions.items() if isinstance(f, relax.Function) and "global_symbol" in f.attrs}
    return {name: versions.type_of(function.body) for name, function in public.items()}


def _difference(before: Any, after: Any) -> tuple[str, str]:
    """Which part of a type differs, and the attributes that lead to it. What is unknown on one side does not."""
    if hasattr(type(before), "fields") and hasattr(type(after), "fields"):
        for index, pair in enumerate(zip(before.fields, after.fields)):
            part, path = _difference(*pair)
            if part:
                return part, f".fields[{index}]{path}"
    if not all(type(each).__name__.startswith("Tensor") for each in (before, after)):
        return "", ""
    dtypes = {versions.dtype_name(each.dtype) for each in (before, after)}
    if len(dtypes) > 1 and not dtypes & {"", "void", "None"}:
        return "dtype", ".dtype"
    shapes = [getattr(each.shape, "values", None) for each in (before, after)]
    if shapes[0] is None or shapes[1] is None:
        return "", ""
    fixed = [(a, b) for a, b in zip(*shapes) if type(a).__name__ == type(b).__name__ == "IntImm"]
    if len(shapes[0]) != len(shapes[1]) or any(a.value != b.value for a, b in fixed):
        return "shape", ".shape"
    return "", ""


def _retyping(change: Change) -> tuple[str, str, str]:
    """The part that a pass has changed, where in a module that is, and a description."""
    before, after = _result_types(change.before), _result_types(change.after)
    for name in before.keys() & after.keys():
        part, path = _difference(before[name], after[name])
        if part:
            where = f"[{name!r}].body.{versions.type_attribute(change.after[name].body)}{path}"
            return part, where, f"the result of {name} was {before[name]} and is {after[name]}"
    return "", "", ""


def audit_types() -> None:
    for link in reversed(latest_modules()):
        for change in link.changes:
            if not change.keeps_values:
                continue
            part, where, detail = _retyping(change)
            if part:
                check = f"str({{module}}{where}) == str({{other}}{where})"
                breach = record.Breach("types", link.id, change.name, link.root.id, check, part, detail)
                events.emit(protocol.Breached(breach))
                return


def checked(work: protocol.Work, link: Link, change: Change) -> protocol.Checked:
    """Check what a pass or a primitive has made of a module."""
    changed = not versions.resolve(versions.structural_equal())(change.before, change.after)
    found = protocol.Checked(work, link.id, changed=changed, well_formed=versions.is_well_formed(change.after))
    found = replace(found, operators=hazards.operators_left(change.after))
    if changed and not found.well_formed and versions.is_well_formed(change.before):
        if _spoils_every_module(change):
            return found  # it is a lowering, meant to leave the language that the verifier knows
        finding = f"TVM's verifier accepts the module before `{work.name}`, and rejects it afterwards."
        return replace(found, broken="well-formed", finding=finding)
    if changed and change.keeps_values and (retyping := _retyping(change)[2]):
        return replace(found, broken="type", finding=f"Across `{work.name}`, `{retyping}`.")
    if changed and (shape := _impossible_shape(change.after)) and not _impossible_shape(change.before):
        finding = f"`{work.name}` allocates a buffer of the shape {shape}, whose size its index type cannot hold."
        return replace(found, broken="size", finding=finding)
    return found


def _impossible_shape(module: Any) -> list[int]:
    """Return the shape of an allocation that is negative or overflows, which TVM's verifier lets pass."""
    for sizes in tvmscript.allocated_shapes(module):
        if sizes and all(type(size).__name__ == "IntImm" for size in sizes):
            shape = [int(size.value) for size in sizes]
            bits = 64 if any("64" in versions.dtype_of(size) for size in sizes) else 32
            if not 0 <= math.prod(shape) < 2 ** (bits - 1):
                return shape
    return []


def _spoils_every_module(change: Change) -> bool:
    """Apply a pass of TVM's to a function that does nothing, as a control."""
    relax = versions.relax()
    if not relax or not change.source or change.is_scripts_own:
        return False
    builder, given = relax.BlockBuilder(), relax.Var("x", versions.tensor_type([1], "float32"))
    with builder.function("main", [given]):
        builder.emit_func_output(given)
    try:
        return not versions.is_well_formed(eval(change.source, dict(sys.modules))(builder.get()))
    except Exception:  # its arguments are about the real module
        return False


def check_first_module(maker: str, link: Link, module: Any) -> None:
    """Check the module that a function of TVM's has made of something that is no module."""
    if not state.validates(maker):
        return
    with events.own_work("checking the module"):
        found = protocol.Checked(protocol.Work("call", maker), link.id)
        if not versions.is_well_formed(tvmscript.as_module(module)):
            finding = f"TVM's verifier rejects what `{maker}` returns."
            found = replace(found, broken="well-formed", finding=finding, well_formed=False)
        events.emit(found)
