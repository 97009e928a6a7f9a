"""Delete arguments and elements, and replace an expression with a part of it."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Iterator
from typing import Any

from strategies.core import spellings
from strategies.core.checks import is_comparison
from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, remove, replace
from strategies.core.syntax import (
    applies_pass,
    callee,
    changed,
    describe,
    dotted,
    integer,
    is_build,
    is_graph_function,
    is_ir_function,
    string,
)
from strategies.ir import buffers
from strategies.options.tuning import is_seed_of

# These calls need their positional arguments, and other strategies know how to shrink those.
_FIXED = re.compile(
    r"export|from_(exported_program|fx|onnx|source|expr)|parse_model|VirtualMachine|Schedule|map|Tensor|Buffer|Prim|"
    r"tensor|array|arange|ones|zeros|full|randn|load|default_rng|(manual_)?seed|range|grid|remap|s?block|verbatim|onnx_graph|get_loops|run|"
    r"ReferenceEvaluator|InferenceSession|func_attr|output|Target|Dim|const"
)
_SHAPED = {"ones", "zeros", "full", "export", *spellings.BUFFERS, *spellings.ALLOCATIONS}
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv}


def _is_fixed(call: ast.AST) -> bool:
    return bool(_FIXED.fullmatch(callee(call))) or is_comparison(call) or is_build(call) or applies_pass(call)


def is_data(script: Script, node: ast.AST) -> bool:
    """Part of a tensor's contents or type, or of the seed."""
    for outer in (node, *script.ancestors(node)):
        if isinstance(outer, ast.Call):
            return callee(outer) in (
                "tensor",
                "array",
                "load",
                "verbatim",
                "seed",
                "manual_seed",
                "default_rng",
                "onnx_graph",
            )
    return False


def _optional(script: Script, call: ast.Call) -> list[ast.keyword]:
    """A build keeps its target, so that the result does not depend on the machine, unless a `with` sets one too."""
    if callee(call) == "PassContext":
        return []
    if not is_build(call):
        return [each for each in call.keywords if not buffers.is_scope(script, each) and not is_seed_of(call, each)]
    managers = (item.context_expr for each in script.ancestors(call) for item in getattr(each, "items", []))
    has_target = any(callee(script.resolved(each)) == "Target" for each in managers)
    return [each for each in call.keywords if each.arg != "target" or has_target]


def _is_size(script: Script, given: ast.keyword) -> bool:
    """Its default may be as large, and would then stop the numbers that are related to it from shrinking."""
    return (integer(script.resolved(given.value)) or 0) > 2 and not script.in_graph(given)


@independent
def drop_arguments(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        optional = [each for each in _optional(script, call) if not _is_size(script, each)]
        is_decorator = call in getattr(script.parent(call), "decorator_list", [])
        if is_decorator and optional == call.keywords and len(optional) <= 1 and not call.args:
            yield replace(call, call.func)
            continue
        if len(optional) > 1:
            yield Edit(f"keywords of {describe(call)}", dict.fromkeys(optional))
        for given in (*reversed(optional), *reversed(_droppable_operands(script, call))):
            yield Edit(f"{callee(call)}({describe(given)})", {given: None})
        is_buffer = callee(call) in spellings.BUFFERS | spellings.ALLOCATIONS and script.in_tir(call)
        if is_buffer and len(call.args) == 2:
            yield Edit(f"dtype of {describe(call)}", {call.args[1]: None})
        if dotted(call) == "R.const" and len(call.args) == 2 and string(call.args[1]) in ("float32", "int32", "bool"):
            yield Edit(f"dtype of {describe(call)}", {call.args[1]: None})  # its value implies it


def _droppable_operands(script: Script, call: ast.Call) -> list[ast.expr]:
    if callee(call) in {"range", *spellings.LOOPS} and script.in_tir(call):
        return call.args[:1] if len(call.args) == 2 else []  # the start; without its end a loop would be empty
    if _is_fixed(call) or callee(call) == "PassContext":
        return []
    if dotted(call).startswith("sch."):
        return call.args if len(call.args) > 2 else []  # `reorder` or `fuse` of one loop does nothing
    if script.in_graph(call):
        return call.args[1:][-1:]
    if script.in_tir(call):
        return [] if callee(call) in spellings.GRIDS | spellings.ALLOCATIONS | spellings.LAUNCHES else call.args[1:]
    return call.args


@independent
def drop_sizes(script: Script) -> Iterator[Edit]:
    """The keyword arguments that `drop_arguments` left, once small values have been tried for them."""
    for call in script.all(ast.Call):
        for given in _optional(script, call):
            if _is_size(script, given):
                yield Edit(f"{callee(call)}({describe(given)})", {given: None})


@independent
def drop_elements(script: Script) -> Iterator[Edit]:
    for holder in script.all(ast.expr):
        items = holder.values if isinstance(holder, ast.Dict) else getattr(holder, "elts", [])
        owner = script.parent(holder)
        typed = callee(owner) in _SHAPED or isinstance(owner, ast.Subscript)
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
    parameters = function.args.args[1:] if isinstance(owner, ast.ClassDef) else function.args.args
    name = owner.name if isinstance(owner, ast.ClassDef) and function.name == "__init__" else function.name
    calls = script.calls(name)
    for index, parameter in enumerate(parameters):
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
        if isinstance(script.parent(node), ast.Raise):  # what is left may be no exception
            continue
        if isinstance(node, ast.Call) and not _is_fixed(node) and not isinstance(node.func, ast.Subscript):
            parts = [_first_within(each) for each in node.args[:2]]
            parts += [each for each in node.args[2:] if isinstance(each, ast.Call) and script.in_graph(node)]
            if isinstance(node.func, ast.Attribute) and not _is_module(script, node.func.value):
                parts.append(node.func.value)
            parts = [each for each in parts if not isinstance(each, ast.Starred) and (_may_replace(node, each))]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Call):  # as in `Schedule(mod).mod`
            parts = [each for each in node.value.args[:1] if isinstance(each, ast.Name) and _is_argument(script, node)]
        elif isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.IfExp | ast.FormattedValue):
            parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        elif isinstance(node, ast.JoinedStr) and isinstance(script.parent(node), ast.Expr):
            parts = [each.value for each in node.values if isinstance(each, ast.FormattedValue)]
        yield from (replace(node, part) for part in parts)


def _is_argument(script: Script, node: ast.expr) -> bool:
    user = script.parent(node)
    return isinstance(user, ast.Call) and node in user.args


def _first_within(argument: ast.expr) -> ast.expr:
    if isinstance(argument, ast.List) and argument.elts:
        return argument.elts[0]
    if isinstance(argument, ast.Dict) and len(argument.values) == 1:  # as in `IRModule({"main": function})`
        return argument.values[0]
    return argument


def _may_replace(call: ast.Call, part: ast.expr) -> bool:
    return not isinstance(part, ast.Constant | ast.List) or callee(call) in (
        "get_block",
        "get_sblock",
        "shape",
        "prim_value",
    )


def _is_module(script: Script, node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    definitions = script.names.definitions_of(node)
    return (
        any(isinstance(each, ast.alias) for each in definitions) if definitions else dotted(node) in spellings.DIALECTS
    )


@independent
def fold(script: Script) -> Iterator[Edit]:
    """Evaluate what inlining has made constant."""
    for node in script.all(ast.expr):
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            left, right = (getattr(each, "value", None) for each in (node.left, node.right))
            of_integers = type(left) is int and type(right) is int and (right or not isinstance(node.op, ast.FloorDiv))
            joins_strings = isinstance(left, str) and isinstance(right, str) and isinstance(node.op, ast.Add)
            if of_integers or joins_strings:
                yield replace(node, ast.Constant(_ARITHMETIC[type(node.op)](left, right)))
        elif (
            isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and isinstance(node.slice, ast.Constant)
        ):
            if (item := _entries(script.resolved(node.value)).get(node.slice.value)) is not None:
                yield replace(node, item)
        elif isinstance(node, ast.IfExp) and isinstance(node.test, ast.Constant):
            yield replace(node, node.body if node.test.value else node.orelse)
        elif isinstance(node, ast.Call) and callee(node) == "ceildiv" and len(node.args) == 2:
            total, part = map(integer, node.args)
            if total and part:
                yield replace(node, ast.Constant(math.ceil(total / part)))
        elif isinstance(node, ast.Call):
            yield from _spread(script, node)
        elif isinstance(node, ast.Tuple | ast.List):
            stars = (each for each in node.elts if isinstance(each, ast.Starred))
            yield from (
                replace(each, each.value.elts) for each in stars if isinstance(each.value, ast.Tuple | ast.List)
            )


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
