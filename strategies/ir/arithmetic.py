"""The expressions of PrimFuncs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from strategies.core import spellings
from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, replace
from strategies.core.syntax import callee, children, dotted, elements, find, value_of
from strategies.ir.tir import keeps_blocks, within

_DECLARATIONS = {"match_buffer", *spellings.ALLOCATIONS, *spellings.SYMBOLS}
_REGIONS = ("reads", "writes")


def _extents(script: Script) -> list[ast.expr]:
    """Those of loops and launches that are computed; `shrink literals` has the others."""
    calls = [each.iter for each in within(script, ast.For)]
    calls += [each.context_expr for each in within(script, ast.withitem)]
    return [each for call in calls if isinstance(call, ast.Call) for each in call.args if find(each, ast.BinOp)]


def _roots(script: Script, statement: ast.stmt) -> list[ast.expr]:
    value = value_of(statement)
    if keeps_blocks(script):
        is_store = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript)
        return [value] if value and is_store else []
    if isinstance(statement, ast.If | ast.While):
        return [statement.test]
    if isinstance(statement, ast.AugAssign):
        return [statement.value, *_indices(statement.target)]
    if isinstance(value, ast.Call) and (".axis." in dotted(value) or callee(value) in ("where", "evaluate")):
        return [each for each in value.args[-1:] if not isinstance(each, ast.List)]
    if isinstance(statement, ast.Expr) and isinstance(value, ast.Call) and callee(value) not in _REGIONS:
        return [index for region in value.args for index in _indices(region)]
    if isinstance(statement, ast.Assign | ast.AnnAssign) and value and callee(value) not in _DECLARATIONS:
        return [value, *_indices(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)]
    return []


def _indices(node: ast.expr) -> list[ast.expr]:
    return elements(node.slice) if isinstance(node, ast.Subscript) else []


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return [each for each in node.args if not _is_dtype(each)]
    is_operation = isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Compare | ast.IfExp | ast.Slice)
    return [each for each in children(node) if isinstance(each, ast.expr)] if is_operation else []


def _is_dtype(node: ast.expr) -> bool:
    if isinstance(node, ast.Attribute):
        return dotted(node.value) in spellings.DIALECTS
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _expressions(script: Script) -> list[ast.expr]:
    """The computed values, indices and conditions; outermost first."""
    nodes = [*_extents(script), *(root for statement in within(script, ast.stmt) for root in _roots(script, statement))]
    for node in nodes:
        nodes += _indices(node) or _operands(node)
    return [node for node in nodes if not isinstance(node, ast.Constant | ast.Slice | ast.Tuple)]


@independent
def use_operands(script: Script) -> Iterator[Edit]:
    """An expression gives way to one of its operands: each first operand, then each second, and so on."""
    nodes = [(node, _operands(node)) for node in _expressions(script)]
    for index in range(3):
        yield from (replace(node, operands[index]) for node, operands in nodes if index < len(operands))


def _is_divisor(script: Script, node: ast.expr) -> bool:
    user = script.parent(node)
    return isinstance(user, ast.BinOp) and isinstance(user.op, ast.Div | ast.FloorDiv | ast.Mod) and user.right is node


@independent
def use_constants(script: Script) -> Iterator[Edit]:
    """An expression becomes 0, or outside an index 1. A zero extent or divisor would be a bug of our own."""
    nodes, extents = _expressions(script), set(_extents(script))
    for node in nodes:
        if node not in extents and not _is_divisor(script, node):
            yield replace(node, ast.Constant(0))
    for node in nodes:
        if not isinstance(script.parent(node), ast.Subscript | ast.Tuple):
            yield replace(node, ast.Constant(1))
