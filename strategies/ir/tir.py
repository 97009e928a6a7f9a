"""The statements, loops and blocks of PrimFuncs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core import spellings
from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, remove, replace
from strategies.core.syntax import (
    Node,
    assignment,
    callee,
    changed,
    describe,
    dotted,
    elements,
    expression,
    find,
    integer,
    is_launch,
    is_prim_func,
    string,
    substitution,
    value_of,
    writes,
)

_INFERRED = ("reads", "writes")
_BLOCK_ONLY = (*_INFERRED, "where", "block_attr", "sblock_attr")
_JUMPS = {"break_loop": ast.Break, "continue_loop": ast.Continue}
_LONG_BODY = 6
_ZERO = ast.Constant(0)


def prim_funcs(script: Script) -> list[ast.FunctionDef]:
    """Those whose bodies may be edited."""
    return [] if script.facts.fragile else list(filter(is_prim_func, script.all(ast.FunctionDef)))


def keeps_blocks(script: Script) -> bool:
    """A primitive relies on each block visiting its domain and writing each element once, and TVM checks neither."""
    return script.facts.compares and bool(script.calls("Schedule"))


def within(script: Script, kind: type[Node]) -> list[Node]:
    return [node for function in prim_funcs(script) for each in function.body for node in find(each, kind)]


@independent
def drop_noise(script: Script) -> Iterator[Edit]:
    """What the printer adds and the parser would infer: access regions, and the types of literals and variables."""
    for function in prim_funcs(script):
        if regions := [each for each in find(function, ast.Expr) if callee(each.value) in _INFERRED]:
            yield Edit(f"{function.name} regions", dict.fromkeys(regions))
        typed = [call for call in find(function, ast.Call) if dotted(call) == "T.int64" and call.args]
        if literals := {call: call.args[0] for call in typed if integer(call.args[0]) is not None}:
            yield Edit(f"{function.name} literals", literals)
        if lets := [each for each in find(function, ast.AnnAssign) if each.value]:
            yield Edit(
                f"{function.name} types", {each: assignment(each.target, each.value) for each in lets if each.value}
            )


@independent
def respell_jumps(script: Script) -> Iterator[Edit]:
    for statement in within(script, ast.Expr):
        if callee(statement.value) in _JUMPS:
            yield replace(statement, _JUMPS[callee(statement.value)]())


@independent
def halve_bodies(script: Script) -> Iterator[Edit]:
    """An unrolled loop repeats one statement hundreds of times, and any one of them will do."""
    for holder in within(script, ast.stmt):
        body = [each for each in getattr(holder, "body", []) if not declares(each)]
        if len(body) <= _LONG_BODY:
            continue
        for half in (body[len(body) // 2 :], body[: len(body) // 2]):
            yield Edit(f"{len(half)} from {describe(half[0])}", dict.fromkeys(half))


@independent
def drop_statements(script: Script) -> Iterator[Edit]:
    """Outer statements first. A declaration goes by itself once its last use has."""
    statements = [each for each in within(script, ast.stmt) if not isinstance(each, ast.Pass) and not declares(each)]
    statements.reverse()
    yield from map(remove, sorted(statements, key=lambda each: len(list(script.ancestors(each)))))


def declares(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AnnAssign) and bool(writes(statement))


@independent
def remove_loops(script: Script) -> Iterator[Edit]:
    """Only the first iteration remains, of a loop or of one axis of a grid."""
    for loop in within(script, ast.For):
        names, call = writes(loop.target), loop.iter
        for index, name in enumerate(names):
            patch: dict[Any, Any] = dict(substitution(loop.body, {name: _start(loop)}))
            if len(names) == 1:
                patch[loop] = loop.body
            elif isinstance(call, ast.Call) and len(call.args) == len(names):
                others, extents = without(elements(loop.target), index), without(call.args, index)
                target = ast.Tuple(others, ast.Store()) if len(others) > 1 else others[0]
                is_range = len(others) == 1 and callee(call) == "grid"
                grid = changed(call, args=extents, func=expression("range") if is_range else call.func)
                patch[loop] = changed(loop, target=target, iter=grid)
            yield Edit(f"{name} in {describe(loop)}", patch)


def _start(loop: ast.For) -> ast.expr:
    call = loop.iter
    if not isinstance(call, ast.Call) or callee(call) not in {"range", *spellings.LOOPS}:
        return _ZERO
    bounds = [each for each in call.args if not string(each)]  # without the name of a thread
    return bounds[0] if len(bounds) > 1 else _ZERO


@independent
def shrink_launches(script: Script) -> Iterator[Edit]:
    """Only the first block remains: of the whole grid that a kernel is launched on, or of its last axis."""
    for block in filter(is_launch, within(script, ast.With)):
        (item, *_), label = block.items, describe(block)
        call, variables = item.context_expr, item.optional_vars
        assert isinstance(call, ast.Call)
        names = writes(variables) if variables else []
        zeros: dict[Any, Any] = {**substitution(block.body, dict.fromkeys(names, _ZERO))}
        yield Edit(label, {**zeros, **dict.fromkeys(filter(None, [variables, *call.args]))})
        if variables:
            yield Edit(f"variables of {label}", {**zeros, variables: None})
        if variables and len(names) == len(call.args) > 1:
            others = expression(", ".join(names[:-1]))
            last = substitution(block.body, {names[-1]: _ZERO})
            yield Edit(f"{names[-1]} of {label}", {**last, variables: others, call.args[-1]: None})


def without(items: list[ast.expr], index: int) -> list[ast.expr]:
    return items[:index] + items[index + 1 :]


@independent
def serialise_loops(script: Script) -> Iterator[Edit]:
    for loop in within(script, ast.For):
        call = loop.iter
        if not isinstance(call, ast.Call):
            continue
        if callee(call) in spellings.LOOPS or (callee(call) in spellings.GRIDS and len(call.args) == 1):
            yield replace(call, ast.Call(expression("range"), [e for e in call.args[:2] if not string(e)], []))


def axes_of(block: ast.With) -> dict[ast.stmt, dict[str, ast.expr]]:
    """For each statement that declares block axes, what they are bound to."""
    found = {}
    for statement in block.body:
        call = value_of(statement)
        if isinstance(call, ast.Call) and ".axis." in dotted(call) and len(call.args) > 1:
            found[statement] = dict(zip(writes(statement), elements(call.args[1])))
    return found


@independent
def unwrap_blocks(script: Script) -> Iterator[Edit]:
    for block in within(script, ast.With):
        if callee(block.items[0].context_expr) in ("block", "sblock"):
            axes = axes_of(block)
            values = {name: value for bound in axes.values() for name, value in bound.items()}
            inits = [e for e in block.body if isinstance(e, ast.With) and callee(e.items[0].context_expr) == "init"]
            body = [
                e for e in block.body if e not in axes and e not in inits and callee(value_of(e)) not in _BLOCK_ONLY
            ]
            yield Edit(describe(block), {block: body or [ast.Pass()], **substitution(body, values)})


@independent
def drop_axes(script: Script) -> Iterator[Edit]:
    """A block axis becomes 0."""
    for block in [] if keeps_blocks(script) else within(script, ast.With):
        for statement, bound in axes_of(block).items():
            call = value_of(statement)
            assert isinstance(call, ast.Call)
            for index, name in enumerate(bound):
                patch: dict[Any, Any] = {**substitution(block.body, {name: _ZERO}), statement: None}
                if len(bound) > 1:
                    kinds, values = string(call.args[0]) or "", without(list(bound.values()), index)
                    remap = changed(call, args=[ast.Constant(kinds[:index] + kinds[index + 1 :]), ast.List(values)])
                    targets = expression(", ".join(other for other in bound if other != name))
                    patch[statement] = changed(statement, targets=[targets], value=remap)
                yield Edit(f"{name} of {describe(block)}", patch)
