"""Small changes that may make a failing script pass, where no removal or variation does. They need not be smaller."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from strategies.changes import distance
from strategies.changes.change import Change
from strategies.core.checks import is_check
from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.core.syntax import (
    assignment,
    callee,
    changed,
    describe,
    dotted,
    expression,
    integer,
    is_ir_function,
    string,
    value_of,
    walk,
)
from strategies.graph import operands
from strategies.graph.dataflow import Graph, Node
from strategies.graph.forms import all_graphs

_Mutation = tuple[str, str, str, dict[Any, Any]]  # what, as it was, as it becomes, and the patch
_OTHER_DTYPES = ("float32", "int32", "int64")
_OTHER_OPERATORS: dict[type, type[ast.operator]] = {ast.Add: ast.Mult, ast.Mod: ast.Add, ast.FloorDiv: ast.Add}
_OTHER_OPERATORS |= {ast.Mult: ast.Add, ast.Sub: ast.Add, ast.Div: ast.Add, ast.Pow: ast.Add}
_NOT_FINITE = re.compile(r"""-?(float\(['"]-?(inf|nan)['"]\)|(np|math|torch)\.(inf|nan))""")


def of(script: Script, values: Collection[str] = ()) -> Iterator[Change]:
    """The likeliest of each kind first. `values` are those that the script's check looked at, as source."""
    script = Script(script.text, replace(script.facts, frozen=frozenset(), fragile=False))  # a twin may change those
    expected = _expectations(script, values)
    kinds = [_special_values(script), _operators(script), _keywords(script), _dtypes(script), _arithmetic(script)]
    kinds += [_ranks(script), _numbers(script), _borrowed_numbers(script)]
    for mutation in filter(None, itertools.chain(*itertools.zip_longest(*kinds))):
        what, was, now, patch = mutation
        new = candidate(script, patch) if expected.isdisjoint(patch) else None
        if new and not distance.is_near(script.text, new.text):  # what it leaves unused may have to stay
            new = candidate(script, patch, tidy=False)
        if new and new.text != script.text:
            words = f"Write `{now}` for the {what} `{was}`." if now else f"Leave out the {what} `{was}`."
            yield Change(what, now, words, new.text, was)


def _expectations(script: Script, values: Collection[str]) -> set[ast.AST]:
    """What a check expects. To bend that to what TVM gives would make any script pass."""
    found: set[ast.AST] = set()
    for node in script.nodes:
        is_literal = isinstance(node, ast.Constant | ast.Tuple | ast.List | ast.UnaryOp)
        if is_literal and not isinstance(script.parent(node), ast.BinOp) and describe(node) in values:
            found.update(walk(node))
        if isinstance(node, ast.Name) and node in script.checked:
            for definition in script.names.definitions_of(node):
                only_for_checks = all(use in script.checked for use in script.names.uses_of(definition))
                is_operand = is_check(script.parent(node)) or isinstance(script.parent(node), ast.Compare)
                if only_for_checks and is_operand and _is_written_out(definition):
                    found.update(walk(definition))
    return found


def _is_written_out(definition: ast.AST) -> bool:
    value = getattr(definition, "value", None)
    return not isinstance(value, ast.Call) or dotted(value).startswith(("np.", "numpy.", "torch."))


def _special_values(script: Script) -> Iterator[_Mutation]:
    for node in script.all(ast.expr):
        if isinstance(node, ast.Call | ast.Attribute | ast.UnaryOp) and _NOT_FINITE.fullmatch(describe(node)):
            yield "value", describe(node), "1.0", {node: ast.Constant(1.0)}


def _operators(script: Script) -> Iterator[_Mutation]:
    for graph in all_graphs(script):
        for node in reversed(graph.nodes):
            yield from _other_operators(graph, node)
    for call in script.all(ast.Call):
        if dotted(call).startswith("torch.nn.") and callee(call)[:1].isupper():
            yield "layer", callee(call), "ReLU", {call: expression("torch.nn.ReLU()")}
        elif script.in_tir(call) and call.args and isinstance(script.parent(call), ast.expr | ast.Assign):
            yield "call", describe(call), describe(call.args[-1]), {call: call.args[-1]}


def _other_operators(graph: Graph, node: Node) -> Iterator[_Mutation]:
    """ONNX declares the type of a result, so positions have to stay integers."""
    used = [name for name in node.outputs if name in graph.outputs or any(name in each.inputs for each in graph.nodes)]
    if not node.inputs or len(used) != 1:
        return
    plain = operands.simplest(graph)
    if plain.startswith("op.") and graph.value(used[0]).dtype == "int64" != graph.value(node.inputs[0]).dtype:
        plain = "op.ArgMax"
    call = expression(f"{plain}({node.inputs[0]})")
    if len(node.outputs) > 1:
        patch: dict[Any, Any] = {node.syntax: assignment(expression(used[0]), call)}
    else:
        patch = {value_of(node.syntax) or node.syntax: call}
    yield "operator", node.operator.removeprefix("op."), plain.removeprefix("op."), patch


def _ranks(script: Script) -> Iterator[_Mutation]:
    for graph in all_graphs(script):
        for name in (each for each in graph.parameters if graph.value(each).shape == ()):
            inputs = {**dict.fromkeys(graph.parameters), name: replace(graph.value(name), shape=(1,))}
            yield f"shape of `{name}`", "[]", "[1]", graph.write(replace(graph.unchanged(), inputs=inputs))


def _keywords(script: Script) -> Iterator[_Mutation]:
    for given in reversed(script.all(ast.keyword)):
        if given.arg and given.arg != "target" and not _is_decoration(script, given):
            yield "argument", describe(given), "", {given: None}
    for node in script.all(ast.Constant):
        if isinstance(node.value, bool) and not _is_decoration(script, node):
            yield "flag", str(node.value), str(not node.value), {node: ast.Constant(not node.value)}


def _is_decoration(script: Script, node: ast.AST) -> bool:
    chain = [node, *script.ancestors(node)]
    return any(
        is_ir_function(outer) and inner in getattr(outer, "decorator_list", ())
        for inner, outer in itertools.pairwise(chain)
    )


def _dtypes(script: Script) -> Iterator[_Mutation]:
    written = [
        node for node in script.all(ast.Constant) if re.fullmatch(r"(b?float|u?int)\d\w*|bool", string(node) or "")
    ]
    for old in dict.fromkeys(str(node.value) for node in written):
        for new in [each for each in _OTHER_DTYPES if each != old][:2]:
            yield "dtype", old, new, {node: ast.Constant(new) for node in written if node.value == old}


def _arithmetic(script: Script) -> Iterator[_Mutation]:
    for node in script.all(ast.BinOp):
        if type(node.op) in _OTHER_OPERATORS:
            other = changed(node, op=_OTHER_OPERATORS[type(node.op)]())
            yield "expression", describe(node), describe(other), {node: other}
    for negation in script.all(ast.UnaryOp):
        yield "value", describe(negation), describe(negation.operand), {negation: negation.operand}


def _integers(script: Script) -> dict[int, list[ast.Constant]]:
    found: dict[int, list[ast.Constant]] = {}
    for node in script.all(ast.Constant):
        if (number := integer(node)) is not None:
            found.setdefault(number, []).append(node)
    return found


def _numbers(script: Script) -> Iterator[_Mutation]:
    """Each number wherever it stands, since sizes have to agree; and then in one place at a time."""
    groups = _integers(script)
    for old, nodes in groups.items():
        for new in dict.fromkeys((old + 1, 1, 2 * old)):
            if new != old:
                yield "number", str(old), str(new), dict.fromkeys(nodes, ast.Constant(new))
    for old, nodes in groups.items():
        for node, new in itertools.product(nodes, (old + 1, old - 1)):
            yield "number", str(old), str(new), {node: ast.Constant(new)}


def _borrowed_numbers(script: Script) -> Iterator[_Mutation]:
    """A test's numbers belong together, so one of them may do where another stands."""
    groups = _integers(script)
    for (old, nodes), new in itertools.product(groups.items(), groups):
        if new != old and min(old, new) > 1:
            for node in nodes:
                yield "number", str(old), str(new), {node: ast.Constant(new)}
