"""The buffers and parameters of PrimFuncs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core import spellings
from strategies.core.script import Script, patched
from strategies.core.strategy import Edit, independent, replace
from strategies.core.syntax import (
    argument,
    assigned_name,
    callee,
    changed,
    describe,
    dotted,
    elements,
    expression,
    find,
    is_launch,
    is_macro,
    reads,
    string,
    substitution,
)
from strategies.ir.kernels import compiled_calls, direct_calls, without_argument
from strategies.ir.tir import declares, prim_funcs, within, without


def shape_of(declaration: ast.expr | None) -> ast.expr | None:
    """The shape in a buffer's type or allocation."""
    if not isinstance(declaration, ast.Call):
        return None
    if callee(declaration) == "match_buffer":
        return argument(declaration, 1, "shape")
    if callee(declaration) not in spellings.BUFFERS | spellings.ALLOCATIONS:
        return None
    typed = (call for call in find(declaration, ast.Call) if callee(call) in spellings.BUFFERS)
    return argument(next(typed, declaration), 0, "shape")  # an allocation may be given a whole type


def declarations(function: ast.FunctionDef) -> dict[str, ast.Call]:
    """Each buffer's type or allocation."""
    kinds = {parameter.arg: parameter.annotation for parameter in function.args.args}
    kinds |= {assigned_name(each): each.value for each in find(function, ast.Assign)}
    return {name: call for name, call in kinds.items() if name and isinstance(call, ast.Call) and shape_of(call)}


def _shapes(function: ast.FunctionDef) -> dict[str, ast.expr]:
    return {name: shape for name, call in declarations(function).items() if (shape := shape_of(call))}


def _accesses(within: ast.AST, buffer: str) -> list[ast.Subscript]:
    return [each for each in find(within, ast.Subscript) if dotted(each.value) == buffer]


def _without_axis(function: ast.FunctionDef, buffers: dict[str, ast.expr], axis: int) -> dict[Any, Any]:
    patch: dict[Any, Any] = {}
    for name, shape in buffers.items():
        patch[shape] = ast.Tuple(without(elements(shape), axis))
        for access in _accesses(function, name):
            if indices := without(elements(access.slice), axis):
                patch[access] = changed(access, slice=indices[0] if len(indices) == 1 else ast.Tuple(indices))
    return patch


@independent
def simplify(script: Script) -> Iterator[Edit]:
    """Use one buffer for another of its rank, or drop a dimension: of all that have that rank, then of each."""
    for function in prim_funcs(script):
        shapes = _shapes(function)
        ranks = {name: len(elements(shape)) for name, shape in shapes.items()}
        used = {name.id for name in reads(function)}
        for name in (name for name in reversed(shapes) if name in used):
            twins = [other for other in shapes if other != name and ranks[other] == ranks[name]]
            for other in twins[:2]:
                yield Edit(f"{name} -> {other}", substitution(function.body, {name: expression(other)}))
        for rank in sorted(set(ranks.values()) - {0, 1}):
            alike = [name for name in shapes if ranks[name] == rank]
            for names in dict.fromkeys([tuple(alike), *((name,) for name in reversed(alike))]):
                for axis in range(rank):
                    patch = _without_axis(function, {name: shapes[name] for name in names}, axis)
                    yield Edit(f"{', '.join(names)} without axis {axis} of {rank}", patch)


@independent
def skip_stages(script: Script) -> Iterator[Edit]:
    """Drop a loop nest that computes one buffer from another of its shape, and let the two be one."""
    for function in prim_funcs(script):
        shapes = {name: describe(shape) for name, shape in _shapes(function).items()}
        parameters = {each.arg for each in function.args.args}
        launched = [each for block in find(function, ast.With) if is_launch(block) for each in block.body]
        for stage in (each for each in reversed(launched or function.body) if not declares(each)):
            accesses = [each for each in find(stage, ast.Subscript) if dotted(each.value) in shapes]
            written = {dotted(each.value) for each in accesses if isinstance(each.ctx, ast.Store)}
            if len(written) != 1:
                continue
            (result,) = written
            operands = (dotted(each.value) for each in accesses)
            operand = next((name for name in operands if name != result and shapes[name] == shapes[result]), None)
            if operand and not {operand, result} <= parameters:
                gone, kept = (operand, result) if result in parameters else (result, operand)
                patch = substitution(function.body, {gone: expression(kept)})
                yield Edit(f"{result} from {operand}", {**patch, stage: None})


@independent
def use_whole(script: Script) -> Iterator[Edit]:
    """An operator on tiles takes a whole buffer in place of a region of it."""
    for statement in within(script, ast.Expr):
        if isinstance(statement.value, ast.Call) and callee(statement.value) not in ("evaluate", "reads", "writes"):
            regions = (each for each in statement.value.args if isinstance(each, ast.Subscript))
            yield from (replace(region, region.value) for region in regions)


@independent
def use_scalars(script: Script) -> Iterator[Edit]:
    """A buffer parameter that is only read becomes a scalar, where nothing calls the function."""
    if script.facts.executes or "call_tir" in script.text:
        return
    for function in prim_funcs(script):
        for parameter in function.args.args:
            kind, accesses = parameter.annotation, _accesses(function, parameter.arg)
            is_only_read = accesses and all(isinstance(each.ctx, ast.Load) for each in accesses)
            if isinstance(kind, ast.Call) and callee(kind) in spellings.BUFFERS and is_only_read:
                dtype = argument(kind, 1, "dtype") or ast.Constant("float32")
                scalar = expression(f"T.{string(dtype)}") if (string(dtype) or "").isidentifier() else dtype
                yield Edit(parameter.arg, {kind: scalar, **dict.fromkeys(accesses, expression(parameter.arg))})


@independent
def drop_parameters(script: Script) -> Iterator[Edit]:
    """Drop an unused parameter, with its argument in each call; or declare a matched buffer in its place."""
    through_relax: dict[str, list[list[ast.expr]]] = {}
    for call in (each for each in script.calls("call_tir") if len(each.args) > 1):
        through_relax.setdefault(dotted(call.args[0]).rpartition(".")[2], []).append(elements(call.args[1]))
    runs = compiled_calls(script)
    for function in prim_funcs(script):
        direct = list(direct_calls(script, function.name, [each.arg for each in function.args.args], runs))
        given = list(through_relax.get(function.name, []))
        if is_macro(function):
            given += [call.args for call in script.calls(function.name)]
        for index, parameter in enumerate(function.args.args):
            uses = script.names.uses_of(parameter)
            match = script.parent(uses[0]) if len(uses) == 1 else None
            is_passed = all(index < len(arguments) for arguments in given)
            if not uses and is_passed and (patch := without_argument(direct, index)) is not None:
                patch |= dict.fromkeys([parameter, *(arguments[index] for arguments in given)])
                yield Edit(f"{function.name}({parameter.arg})", patch)
            elif isinstance(match, ast.Call) and callee(match) == "match_buffer":
                kind = patched(changed(match, func=expression("T.Buffer")), {uses[0]: None})
                declared = ast.arg(assigned_name(script.parent(match)), kind)
                yield Edit(describe(match), {parameter: declared, script.parent(match): None})


def is_scope(script: Script, given: ast.keyword) -> bool:
    return given.arg == "scope" and script.in_tir(given)


@independent
def drop_scopes(script: Script) -> Iterator[Edit]:
    """One scope at a time, from every buffer that has it."""
    scopes = [given for given in script.all(ast.keyword) if is_scope(script, given)]
    for name in dict.fromkeys(describe(given.value) for given in scopes):
        yield Edit(name.strip("'"), {given: None for given in scopes if describe(given.value) == name})
