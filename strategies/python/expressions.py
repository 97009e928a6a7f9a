"""Delete arguments and elements, and replace an expression with a part of it."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, remove, replace
from strategies.core.syntax import (
    applies_pass,
    callee,
    changed,
    describe,
    dotted,
    is_build,
    is_graph_function,
    is_ir_function,
    string,
)

# These calls need their positional arguments, and other strategies know how to shrink those.
_FIXED = re.compile(
    r"export|from_(exported_program|fx|onnx|source|expr)|parse_model|VirtualMachine|Schedule|map|Tensor|Buffer|Prim|"
    r"tensor|array|ones|zeros|randn|load|(manual_)?seed|range|grid|remap|s?block|verbatim|onnx_graph|get_loops|run|"
    r"ReferenceEvaluator|InferenceSession|func_attr|output|Target|Dim|const"
)
_COMPARISON = re.compile(r"assert_\w+|allclose")
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv}


def _is_fixed(call: ast.AST) -> bool:
    name = callee(call)
    return bool(_FIXED.fullmatch(name) or _COMPARISON.fullmatch(name)) or is_build(call) or applies_pass(call)


def is_data(script: Script, node: ast.AST) -> bool:
    """Part of a tensor's contents or type, of a comparison's tolerances, or of the seed."""
    for outer in (node, *script.ancestors(node)):
        if isinstance(outer, ast.keyword) and _COMPARISON.fullmatch(callee(script.parent(outer))):
            return True
        if isinstance(outer, ast.Call):
            return callee(outer) in ("tensor", "array", "load", "verbatim", "seed", "manual_seed", "onnx_graph")
    return False


@independent
def drop_arguments(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        if _COMPARISON.fullmatch(callee(call)) or callee(call) == "PassContext":
            continue
        optional = [each for each in call.keywords if not (is_build(call) and each.arg == "target")]
        if call in getattr(script.parent(call), "decorator_list", []) and len(optional) <= 1 and not call.args:
            yield replace(call, call.func)
            continue
        operands = [] if _is_fixed(call) else call.args[1 if script.in_graph(call) or script.in_tir(call) else 0 :]
        if len(optional) > 1:
            yield Edit(f"keywords of {describe(call)}", dict.fromkeys(optional))
        for given in (*reversed(optional), *reversed(operands[-1:] if script.in_graph(call) else operands)):
            yield Edit(f"{callee(call)}({describe(given)})", {given: None})
        if callee(call) in ("Buffer", "alloc_buffer", "sblock_alloc_buffer") and len(call.args) == 2:
            yield Edit(f"dtype of {describe(call)}", {call.args[1]: None})


@independent
def drop_elements(script: Script) -> Iterator[Edit]:
    for holder in script.all(ast.expr):
        items = holder.values if isinstance(holder, ast.Dict) else getattr(holder, "elts", [])
        owner = script.parent(holder)
        typed = callee(owner) in ("Tensor", "Buffer", "ones", "zeros", "export") or isinstance(owner, ast.Subscript)
        if not items or typed or is_data(script, holder) or isinstance(getattr(holder, "ctx", None), ast.Store):
            continue
        if len(items) > 1 and len(set(map(describe, items))) == 1 and script.in_graph(holder):
            yield replace(holder, items[0])  # a size or stride that is the same on every axis
        if len(items) > 3 and script.in_graph(holder):
            yield Edit(f"half of {describe(holder)}", dict.fromkeys(items[: len(items) // 2]))
            yield Edit(f"other half of {describe(holder)}", dict.fromkeys(items[len(items) // 2 :]))
        of_primitive = any(dotted(each).startswith("sch.") for each in script.ancestors(holder))
        if len(items) > 1 or not (script.in_graph(holder) or of_primitive):  # an empty list there is misuse
            yield from (Edit(f"{describe(item)} of {len(items)}", {item: None}) for item in reversed(items))


@independent
def drop_declarations(script: Script) -> Iterator[Edit]:
    """Decorators, base classes, annotations and unused parameters of ordinary Python definitions."""
    for definition in script.all(ast.stmt):
        if not isinstance(definition, ast.FunctionDef | ast.ClassDef) or is_ir_function(definition):
            continue
        if isinstance(definition, ast.ClassDef):
            plain = [each for each in definition.decorator_list if "ir_module" not in dotted(each)]
            yield from map(remove, plain)
        elif not script.in_onnx(definition):
            types = [definition.returns, *(each.annotation for each in definition.args.args)]
            yield from map(remove, filter(None, [*definition.decorator_list, *types]))
            if not is_graph_function(definition):
                yield from _unused_parameters(script, definition)


def _unused_parameters(script: Script, function: ast.FunctionDef) -> Iterator[Edit]:
    owner = script.parent(function)
    is_method = isinstance(owner, ast.ClassDef)
    name = owner.name if isinstance(owner, ast.ClassDef) and function.name == "__init__" else function.name
    calls = [call for call in script.all(ast.Call) if callee(call) == name]
    for index, parameter in enumerate(function.args.args[is_method:]):
        if not script.names.uses_of(parameter):
            given = [each for call in calls for each in (*call.args[index : index + 1], *call.keywords)]
            given = [each for each in given if getattr(each, "arg", parameter.arg) == parameter.arg]
            yield Edit(f"{function.name}({parameter.arg})", dict.fromkeys([parameter, *given]))


@independent
def hoist(script: Script) -> Iterator[Edit]:
    for node in script.all(ast.expr):
        if script.in_tir(node) or script.in_onnx(node) or is_data(script, node):
            continue
        parts: list[ast.expr] = []
        if isinstance(node, ast.Call) and not _is_fixed(node) and not isinstance(node.func, ast.Subscript):
            receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
            is_module = not receiver or any(isinstance(each, ast.alias) for each in _definitions(script, receiver))
            given = [each.elts[0] if isinstance(each, ast.List) and each.elts else each for each in node.args[:2]]
            parts = [*given, *([receiver] if receiver and not is_module else [])]
            parts = [each for each in parts if not isinstance(each, ast.Starred) and (_may_replace(node, each))]
        elif isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.IfExp | ast.FormattedValue):
            parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        yield from (replace(node, part) for part in parts)


def _may_replace(call: ast.Call, part: ast.expr) -> bool:
    return not isinstance(part, ast.Constant | ast.List) or callee(call) in (
        "get_block",
        "get_sblock",
        "shape",
        "prim_value",
    )


def _definitions(script: Script, node: ast.expr) -> list[ast.AST]:
    while isinstance(node, ast.Attribute):
        node = node.value
    return script.names.definitions_of(node) or ([ast.alias("")] if dotted(node) in ("R", "T") else [])


@independent
def fold(script: Script) -> Iterator[Edit]:
    """Evaluate what inlining has made constant."""
    for node in script.all(ast.expr):
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            left, right = (getattr(each, "value", None) for each in (node.left, node.right))
            if ((type(left), type(right)) == (int, int) and right) or (type(left), type(right), type(node.op)) == (
                str,
                str,
                ast.Add,
            ):
                yield replace(node, ast.Constant(_ARITHMETIC[type(node.op)](left, right)))
        elif (
            isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and isinstance(node.slice, ast.Constant)
        ):
            if (item := _entries(script.resolved(node.value)).get(node.slice.value)) is not None:
                yield replace(node, item)
        elif isinstance(node, ast.Call):
            yield from _spread(script, node)


def _entries(holder: ast.expr) -> dict[Any, ast.expr]:
    if isinstance(holder, ast.Dict):
        return {getattr(key, "value", None): value for key, value in zip(holder.keys, holder.values)}
    return dict(enumerate(getattr(holder, "elts", [])))


def _spread(script: Script, call: ast.Call) -> Iterator[Edit]:
    for given in call.keywords:
        table = script.resolved(given.value)
        if given.arg is None and isinstance(table, ast.Dict) and all(map(string, table.keys)):
            yield replace(given, [ast.keyword(string(key), value) for key, value in zip(table.keys, table.values)])
    for star in (each for each in call.args if isinstance(each, ast.Starred)):
        items, wrapper = script.resolved(star.value), None
        if isinstance(items, ast.Call) and callee(items) == "map" and len(items.args) == 2:
            wrapper = changed(items, func=items.args[0])
            items = items.args[1]
        if isinstance(items, ast.List | ast.Tuple):
            yield replace(star, [changed(wrapper, args=[each]) if wrapper else each for each in items.elts])
