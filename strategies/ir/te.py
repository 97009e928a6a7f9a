"""Tensor expressions: a PrimFunc of plain elementwise stages is a few lines in that form."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script, patched
from strategies.core.strategy import Edit, independent, with_imports
from strategies.core.syntax import (
    argument,
    assigned_name,
    callee,
    describe,
    dotted,
    elements,
    expression,
    find,
    has_decorator,
    reads,
    statement,
    string,
    substitution,
    writes,
)
from strategies.ir.buffers import declarations, shape_of
from strategies.ir.kernels import compiled_calls, direct_calls, without_argument
from strategies.ir.tir import axes_of, prim_funcs


@independent
def respell(script: Script) -> Iterator[Edit]:
    """Blocks keep their names, so a schedule still finds them."""
    for function in prim_funcs(script):
        if function not in script.tree.body or not has_decorator(function, "prim_func") or not function.args.args:
            continue
        buffers = declarations(function)
        stages = [_stage(each, buffers) for each in function.body if assigned_name(each) not in buffers]
        parameters = [each.arg for each in function.args.args]
        computed = [assigned_name(each) for each in stages if each]
        if not all(stages) or len(set(computed)) < len(stages) or not set(parameters) <= buffers.keys():
            continue
        inputs = [_placeholder(name, buffers[name]) for name in parameters if name not in computed]
        made = statement(f"{function.name} = te.create_prim_func([{', '.join(parameters)}])")
        yield Edit(
            function.name,
            {**with_imports(script, [f"from {script.member.core} import te"]), function: [*inputs, *stages, made]},
        )


def _placeholder(name: str, declaration: ast.Call) -> ast.stmt:
    given = filter(None, [shape_of(declaration), argument(declaration, 1, "dtype")])
    return statement(f"{name} = te.placeholder({', '.join(map(ast.unparse, given))})")


def _stage(nest: ast.stmt, buffers: dict[str, ast.Call]) -> Any:
    """`te.compute` for loops around one block that writes each element of a buffer; None for anything else."""
    if not isinstance(nest, ast.For) or callee(nest.iter) not in ("range", "grid") or len(nest.body) != 1:
        return None
    block = nest.body[0]
    if not isinstance(block, ast.With) or not isinstance(scope := block.items[0].context_expr, ast.Call):
        return None
    axes = {name: describe(value) for bound in axes_of(block).values() for name, value in bound.items()}
    store = block.body[-1]
    if len(block.body) != len(axes_of(block)) + 1 or not isinstance(store, ast.Assign) or not scope.args:
        return None
    target, loops = store.targets[0], writes(nest.target)
    if not isinstance(target, ast.Subscript) or (name := dotted(target.value)) not in buffers:
        return None
    shape = shape_of(buffers[name])
    if shape is None or [axes.get(dotted(each)) for each in elements(target.slice)] != loops:
        return None
    value = patched(store.value, substitution([store.value], {axis: expression(loop) for axis, loop in axes.items()}))
    if name in (each.id for each in reads(value)):
        return None
    if isinstance(value, ast.Constant) and "float" in (string(argument(buffers[name], 1, "dtype")) or "float32"):
        value = expression(f"{ast.unparse(value)}.0") if type(value.value) is int else value
    rule = f"lambda {', '.join(loops)}: {ast.unparse(value)}"
    return statement(f"{name} = te.compute({ast.unparse(shape)}, {rule}, {ast.unparse(scope.args[0])})")


@independent
def skip_stages(script: Script) -> Iterator[Edit]:
    """A stage gives way to a tensor that it reads; or it reads nothing."""
    for stage in reversed(script.calls("compute")):
        rule, holder = argument(stage, 1, "fcompute"), script.parent(stage)
        if not isinstance(rule, ast.Lambda):
            continue
        name = assigned_name(holder) if isinstance(holder, ast.Assign) else ""
        operands = _operands(script, rule)
        for operand in operands[:2]:
            patch: dict[Any, Any] = {stage: expression(operand)}
            if isinstance(holder, ast.Assign) and name:
                patch = {holder: None, **dict.fromkeys(script.names.uses_of(holder.targets[0]), expression(operand))}
            yield Edit(f"{name or describe(stage)} -> {operand}", patch)
        if operands:
            yield Edit(f"{name or describe(stage)} is constant", {rule.body: ast.Constant(1.0)})


def _operands(script: Script, rule: ast.Lambda) -> list[str]:
    """A tensor is read as `A[i]`, or as `A(i)`."""
    indexed = [each.value for each in find(rule, ast.Subscript)]
    called = [each.func for each in find(rule, ast.Call) if isinstance(script.resolved(each.func), ast.Call)]
    return list(dict.fromkeys(each.id for each in (*indexed, *called) if isinstance(each, ast.Name)))


@independent
def drop_parameters(script: Script) -> Iterator[Edit]:
    """A placeholder that no stage reads goes, with its argument in each call."""
    for made in script.calls("create_prim_func"):
        tensors = elements(made.args[0]) if made.args else []
        calls = list(direct_calls(script, "main", list(map(describe, tensors)), compiled_calls(script)))
        for index, tensor in enumerate(tensors):
            is_unread = callee(script.resolved(tensor)) == "placeholder" and len(script.names.uses_of(tensor)) <= 1
            if is_unread and (patch := without_argument(calls, index)) is not None:
                yield Edit(describe(tensor), {**patch, tensor: None})


@independent
def share_placeholders(script: Script) -> Iterator[Edit]:
    """Use the first placeholder in the place of a later one, which then is no parameter either."""
    inputs = [each for each in script.all(ast.Assign) if assigned_name(each) and callee(each.value) == "placeholder"]
    for later in inputs[1:]:
        patch: dict[Any, Any] = {later: None}
        for use in script.names.uses_of(later.targets[0]):
            is_parameter = callee(script.parent(script.parent(use))) == "create_prim_func"
            patch[use] = None if is_parameter else expression(assigned_name(inputs[0]))
        yield Edit(assigned_name(later), patch)
