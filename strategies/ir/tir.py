"""The statements, loops, blocks, buffers and expressions of PrimFuncs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script, patched
from strategies.core.strategy import Edit, independent, remove, replace
from strategies.core.syntax import (
    Node,
    argument,
    assigned_name,
    callee,
    changed,
    describe,
    dotted,
    elements,
    expression,
    find,
    integer,
    is_prim_func,
    string,
    substitution,
    value_of,
    writes,
)
from strategies.ir.kernels import direct_arguments

_INFERRED = ("reads", "writes")
_BLOCK_ONLY = (*_INFERRED, "where", "block_attr", "sblock_attr")
_ALLOCATIONS = ("alloc_buffer", "sblock_alloc_buffer", "decl_buffer", "match_buffer")
_LOOPS = ("serial", "parallel", "vectorized", "unroll", "thread_binding")
_JUMPS = {"break_loop": ast.Break, "continue_loop": ast.Continue}
_LONG_BODY = 6
_ZERO = ast.Constant(0)


def _functions(script: Script) -> list[ast.FunctionDef]:
    return [] if script.facts.fragile else list(filter(is_prim_func, script.all(ast.FunctionDef)))


def _within(script: Script, kind: type[Node]) -> list[Node]:
    return [node for function in _functions(script) for each in function.body for node in find(each, kind)]


@independent
def drop_noise(script: Script) -> Iterator[Edit]:
    """What the printer adds and the parser would infer: access regions, and the types of integer literals."""
    for function in _functions(script):
        if regions := [each for each in find(function, ast.Expr) if callee(each.value) in _INFERRED]:
            yield Edit(f"{function.name} regions", dict.fromkeys(regions))
        typed = [call for call in find(function, ast.Call) if dotted(call) == "T.int64" and call.args]
        if literals := {call: call.args[0] for call in typed if integer(call.args[0]) is not None}:
            yield Edit(f"{function.name} literals", literals)


@independent
def respell_jumps(script: Script) -> Iterator[Edit]:
    for statement in _within(script, ast.Expr):
        if callee(statement.value) in _JUMPS:
            yield replace(statement, _JUMPS[callee(statement.value)]())


@independent
def halve_bodies(script: Script) -> Iterator[Edit]:
    """An unrolled loop repeats one statement hundreds of times, and any one of them will do."""
    for holder in _within(script, ast.stmt):
        body = [each for each in getattr(holder, "body", []) if not _declares(each)]
        for half in (body[len(body) // 2 :], body[: len(body) // 2]) if len(body) > _LONG_BODY else ():
            yield Edit(f"{len(half)} from {describe(half[0])}", dict.fromkeys(half))


@independent
def drop_statements(script: Script) -> Iterator[Edit]:
    """Outer statements first. A declaration goes by itself once its last use has."""
    statements = [each for each in _within(script, ast.stmt) if not isinstance(each, ast.Pass) and not _declares(each)]
    statements.reverse()
    yield from map(remove, sorted(statements, key=lambda each: len(list(script.ancestors(each)))))


def _declares(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AnnAssign) and bool(writes(statement))


@independent
def remove_loops(script: Script) -> Iterator[Edit]:
    """Only the first iteration remains, of a loop or of one axis of a grid."""
    for loop in _within(script, ast.For):
        names, call = writes(loop.target), loop.iter
        for index, name in enumerate(names):
            patch: dict[Any, Any] = dict(substitution(loop.body, {name: _ZERO}))
            if len(names) == 1:
                patch[loop] = loop.body
            elif isinstance(call, ast.Call) and len(call.args) == len(names):
                others, extents = _without(elements(loop.target), index), _without(call.args, index)
                target = ast.Tuple(others, ast.Store()) if len(others) > 1 else others[0]
                grid = changed(call, args=extents, func=call.func if len(others) > 1 else expression("range"))
                patch[loop] = changed(loop, target=target, iter=grid)
            yield Edit(f"{name} in {describe(loop)}", patch)


def _without(items: list[ast.expr], index: int) -> list[ast.expr]:
    return items[:index] + items[index + 1 :]


@independent
def serialise_loops(script: Script) -> Iterator[Edit]:
    for loop in _within(script, ast.For):
        if isinstance(loop.iter, ast.Call) and callee(loop.iter) in _LOOPS:
            yield replace(loop.iter, ast.Call(expression("range"), loop.iter.args[:2], []))


def _axes(block: ast.With) -> dict[ast.stmt, dict[str, ast.expr]]:
    """For each statement that declares block axes, what they are bound to."""
    found = {}
    for statement in block.body:
        call = value_of(statement)
        if isinstance(call, ast.Call) and ".axis." in dotted(call) and len(call.args) > 1:
            found[statement] = dict(zip(writes(statement), elements(call.args[1])))
    return found


@independent
def unwrap_blocks(script: Script) -> Iterator[Edit]:
    for block in _within(script, ast.With):
        if callee(block.items[0].context_expr) in ("block", "sblock"):
            axes = _axes(block)
            values = {name: value for bound in axes.values() for name, value in bound.items()}
            inits = [each for each in block.body if isinstance(each, ast.With) and describe(each).count("T.init(")]
            body = [
                e for e in block.body if e not in axes and e not in inits and callee(value_of(e)) not in _BLOCK_ONLY
            ]
            yield Edit(describe(block), {block: body or [ast.Pass()], **substitution(body, values)})


@independent
def drop_axes(script: Script) -> Iterator[Edit]:
    """A block axis becomes 0."""
    for block in _within(script, ast.With):
        for statement, bound in _axes(block).items():
            call = value_of(statement)
            assert isinstance(call, ast.Call)
            for index, name in enumerate(bound):
                patch: dict[Any, Any] = {**substitution(block.body, {name: _ZERO}), statement: None}
                if len(bound) > 1:
                    kinds, values = ast.literal_eval(call.args[0]), _without(list(bound.values()), index)
                    remap = changed(call, args=[ast.Constant(kinds[:index] + kinds[index + 1 :]), ast.List(values)])
                    targets = expression(", ".join(other for other in bound if other != name))
                    patch[statement] = changed(statement, targets=[targets], value=remap)
                yield Edit(f"{name} of {describe(block)}", patch)


def _buffers(function: ast.FunctionDef) -> dict[str, ast.expr]:
    """The shape of each buffer."""
    kinds = {parameter.arg: parameter.annotation for parameter in function.args.args}
    kinds |= {assigned_name(each): each.value for each in find(function, ast.Assign)}
    return {
        name: call.args[callee(call) == "match_buffer"]
        for name, call in kinds.items()
        if isinstance(call, ast.Call) and callee(call) in ("Buffer", *_ALLOCATIONS)
        if len(call.args) > (callee(call) == "match_buffer")
    }


def _accesses(function: ast.FunctionDef, buffer: str) -> list[ast.Subscript]:
    return [each for each in find(function, ast.Subscript) if dotted(each.value) == buffer]


@independent
def simplify_buffers(script: Script) -> Iterator[Edit]:
    """Use one buffer for another of its rank, or drop one of its dimensions."""
    for function in _functions(script):
        buffers = _buffers(function)
        for name, shape in reversed(buffers.items()):
            rank, accesses = len(elements(shape)), _accesses(function, name)
            twins = [other for other, its in buffers.items() if other != name and len(elements(its)) == rank]
            for other in twins[:2] if accesses else ():
                yield Edit(f"{name} -> {other}", substitution(function.body, {name: expression(other)}))
            for axis in range(rank) if rank > 1 else ():
                patch: dict[Any, Any] = {shape: ast.Tuple(_without(elements(shape), axis))}
                for access in accesses:
                    indices = _without(elements(access.slice), axis)
                    patch[access] = changed(access, slice=indices[0] if len(indices) == 1 else ast.Tuple(indices))
                yield Edit(f"{name} without axis {axis} of {rank}", patch)


@independent
def use_scalars(script: Script) -> Iterator[Edit]:
    """A buffer parameter that is only read becomes a scalar, where nothing calls the function."""
    for function in _functions(script):
        for parameter in function.args.args if not script.facts.executes and "call_tir" not in script.text else ():
            kind, accesses = parameter.annotation, _accesses(function, parameter.arg)
            is_only_read = accesses and all(isinstance(each.ctx, ast.Load) for each in accesses)
            if isinstance(kind, ast.Call) and callee(kind) == "Buffer" and is_only_read:
                scalar = expression(f"T.{string(argument(kind, 1, 'dtype')) or 'float32'}")
                yield Edit(parameter.arg, {kind: scalar, **dict.fromkeys(accesses, expression(parameter.arg))})


@independent
def drop_parameters(script: Script) -> Iterator[Edit]:
    """Drop an unused parameter, with its argument in each call; or declare a matched buffer in its place."""
    for function in _functions(script):
        calls = [c for c in script.all(ast.Call) if callee(c) == "call_tir" and len(c.args) > 1]
        given = [elements(c.args[1]) for c in calls if dotted(c.args[0]).endswith(f".{function.name}")]
        given += direct_arguments(script, function)
        for index, parameter in enumerate(function.args.args):
            uses = script.names.uses_of(parameter)
            match = script.parent(uses[0]) if len(uses) == 1 else None
            if not uses and all(index < len(arguments) for arguments in given):
                patch = dict.fromkeys([parameter, *(arguments[index] for arguments in given)])
                yield Edit(f"{function.name}({parameter.arg})", patch)
            elif isinstance(match, ast.Call) and callee(match) == "match_buffer":
                kind = patched(changed(match, func=expression("T.Buffer")), {uses[0]: None})
                declared = ast.arg(assigned_name(script.parent(match)), kind)
                yield Edit(describe(match), {parameter: declared, script.parent(match): None})


def _expressions(script: Script) -> list[ast.expr]:
    """The computed values, indices and conditions; outermost first."""
    roots: list[ast.expr] = [each.test for each in _within(script, ast.If)]
    extents = [each.iter for each in _within(script, ast.For)]
    extents += [each.context_expr for each in _within(script, ast.withitem)]
    roots += [each for call in extents if isinstance(call, ast.Call) for each in call.args if find(each, ast.BinOp)]
    for statement in _within(script, ast.stmt):
        value = value_of(statement)
        if isinstance(value, ast.Call) and (".axis." in dotted(value) or callee(value) in ("where", "evaluate")):
            roots += [each for each in value.args[-1:] if not isinstance(each, ast.List)]
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and value and callee(value) not in _ALLOCATIONS:
            targets = find(statement.targets[0], ast.Subscript)[:1] if isinstance(statement, ast.Assign) else []
            roots += [value, *(index for target in targets for index in elements(target.slice))]
    for node in roots:
        roots += _operands(node) if not isinstance(node, ast.Subscript) else elements(node.slice)
    return [node for node in roots if not isinstance(node, ast.Constant | ast.Slice | ast.Tuple)]


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return [each for each in node.args if not isinstance(getattr(each, "value", None), str)]
    is_operation = isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Compare | ast.IfExp)
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)] if is_operation else []


@independent
def use_operands(script: Script) -> Iterator[Edit]:
    """An expression gives way to one of its operands: each first operand, then each second, and so on."""
    nodes = [(node, _operands(node)) for node in _expressions(script)]
    for index in range(3):
        yield from (replace(node, operands[index]) for node, operands in nodes if index < len(operands))


@independent
def use_constants(script: Script) -> Iterator[Edit]:
    """An expression becomes 0, or outside an index 1."""
    nodes = _expressions(script)
    yield from (replace(node, _ZERO) for node in nodes)
    yield from (
        replace(node, ast.Constant(1))
        for node in nodes
        if not isinstance(script.parent(node), ast.Subscript | ast.Tuple)
    )
