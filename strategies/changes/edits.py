"""The edits that lead from a script to its neighbours. `neighbours.py` lists them, and applies them."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from strategies.core.script import Patch, Script
from strategies.core.size import is_bare_layer
from strategies.core.strategy import Propose
from strategies.core.syntax import (
    assignment,
    callee,
    changed,
    describe,
    dotted,
    expression,
    integer,
    is_build,
    is_ir_function,
    string,
    value_of,
)
from strategies.graph import operands, structure, types
from strategies.graph.dataflow import Graph, Node
from strategies.graph.forms import all_graphs
from strategies.ir import functions
from strategies.torch import layers

_COMMON_DTYPES = ("float32", "int32", "int64")
_SIBLINGS = (
    ("add", "subtract", "multiply"),
    ("minimum", "maximum"),
    ("min", "max"),
    ("sum", "mean"),
    ("divide", "floor_divide", "floor_mod"),
    ("tril", "triu"),
    ("argmax", "argmin"),
    ("softmax", "log_softmax"),
    *((f"avg_pool{n}d", f"max_pool{n}d") for n in (1, 2, 3)),
    ("Add", "Sub", "Mul"),
    ("Min", "Max"),
    ("Div", "Mod"),
    ("ArgMax", "ArgMin"),
    ("ReduceSum", "ReduceMean", "ReduceMax"),
    ("AveragePool", "MaxPool"),
    ("Softmax", "LogSoftmax"),
)
_OTHER_OPERATORS: dict[type, type[ast.operator]] = {ast.Add: ast.Mult, ast.Mod: ast.Add, ast.FloorDiv: ast.Add}
_OTHER_OPERATORS |= {ast.Mult: ast.Add, ast.Sub: ast.Add, ast.Div: ast.Add, ast.Pow: ast.Add}
_NOT_FINITE = re.compile(r"""-?(float\(['"]-?(inf|nan)['"]\)|(np|math|torch)\.(inf|nan))""")


class Alteration(NamedTuple):
    """One edit, before it is applied. The fields but for `patch` are those of `ScriptChange`."""

    was: str  # empty where the edit leaves something out
    name: str
    patch: Patch
    noun: str = ""


def removals(propose: Propose, script: Script, prefix: str = "") -> Iterator[Alteration]:
    """Yield each edit of a strategy whose label has the prefix."""
    proposed = propose(script)
    for index, label in enumerate(proposed.labels):
        if label.startswith(prefix):
            yield Alteration("", label.removeprefix(prefix), proposed.combine([index]))


def static_dimensions(script: Script) -> Iterator[Alteration]:
    for propose in (types.simplify_types(all_graphs), functions.fix_symbols):
        yield from removals(propose, script, "dynamic dimension ")
    yield from removals(layers.drop_dynamic_shapes, script)


def operator_removals(script: Script) -> Iterator[Alteration]:
    for graph in all_graphs(script):
        for node in graph.nodes:
            plan = structure.without(graph, [node]) if not graph.callers else None
            if plan is None and len(node.outputs) == 1 and node.inputs:
                plan = structure.bypassing(graph, [(node, node.inputs[0])])
            if plan:
                yield Alteration("", _spelt(node.operator), graph.write(plan))
    for layer in (node for node in script.nodes if is_bare_layer(script, node)):
        yield Alteration("", f"torch.nn.{callee(layer)}", {layer: expression("torch.nn.Identity()")})


def _spelt(operator: str) -> str:
    """Return an operator as its users spell it. `op.` is only how we write one of ONNX as Python."""
    return operator.removeprefix("op.").replace("torch.ops.aten.", "aten.")


def _operator_calls(script: Script) -> list[ast.Call]:
    return [call for call in script.all(ast.Call) if script.in_graph(call) or is_bare_layer(script, call)]


def similar_operators(script: Script) -> Iterator[Alteration]:
    """Yield the last operator as each of its siblings."""
    for call in _operator_calls(script)[-1:]:
        old = callee(call)
        for new in next((names for names in _SIBLINGS if old in names), ()):
            if new != old and isinstance(call.func, ast.Attribute):
                yield Alteration(old, new, {call.func: changed(call.func, attr=new)}, "operator")


def simpler_calls(script: Script) -> Iterator[Alteration]:
    """Yield each operator and layer as the simplest one, and each call in a kernel as its last operand."""
    for graph in all_graphs(script):
        for node in reversed(graph.nodes):
            yield from _as_simplest(graph, node)
    for call in script.all(ast.Call):
        if dotted(call).startswith("torch.nn.") and callee(call)[:1].isupper():
            yield Alteration(callee(call), "ReLU", {call: expression("torch.nn.ReLU()")}, "layer")
        elif script.in_tir(call) and call.args and isinstance(script.parent(call), ast.expr | ast.Assign):
            yield _replaced(call, call.args[-1])


def _as_simplest(graph: Graph, node: Node) -> Iterator[Alteration]:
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
    yield Alteration(_spelt(node.operator), _spelt(plain), patch, "operator")


def _replaced(old: ast.expr, new: ast.expr, noun: str = "") -> Alteration:
    return Alteration(describe(old), describe(new), {old: new}, noun)


def _attributes(script: Script) -> list[ast.keyword]:
    return [each for call in _operator_calls(script) for each in call.keywords if each.arg]


def attribute_values(script: Script) -> Iterator[Alteration]:
    for attribute in _attributes(script):
        if (old := integer(attribute.value)) is not None:
            yield from rewritten([attribute.value], old, (old + 1, old - 1), f"`{attribute.arg}`")


def arguments(script: Script) -> Iterator[Alteration]:
    """Leave out each keyword argument, and then turn each flag round."""
    for given in reversed(script.all(ast.keyword)):
        if given.arg and given.arg != "target" and not _is_decoration(script, given):
            yield Alteration("", describe(given), {given: None})
    for node in script.all(ast.Constant):
        if isinstance(node.value, bool) and not _is_decoration(script, node):
            yield _replaced(node, ast.Constant(not node.value), "flag")


def _is_decoration(script: Script, node: ast.AST) -> bool:
    chain = [node, *script.ancestors(node)]
    return any(
        is_ir_function(outer) and inner in getattr(outer, "decorator_list", ())
        for inner, outer in itertools.pairwise(chain)
    )


def near(number: int) -> list[int]:
    return [each for each in dict.fromkeys((number + 1, 4, 5, 8, number - 1)) if 0 < each != number]


def literals(script: Script, is_wanted: Callable[[ast.Constant], object]) -> dict[Any, list[ast.Constant]]:
    """Return the places at which each of the wanted values is written."""
    found: dict[Any, list[ast.Constant]] = {}
    for node in filter(is_wanted, script.all(ast.Constant)):
        found.setdefault(node.value, []).append(node)
    return found


def rewritten(nodes: Iterable[ast.expr], old: object, values: Iterable[Any], noun: str = "") -> Iterator[Alteration]:
    """Yield an edit for each other value, which writes that value at all of the nodes."""
    for new in dict.fromkeys(values):
        if new != old:
            yield Alteration(str(old), str(new), dict.fromkeys(nodes, ast.Constant(new)), noun)


def common_dtypes(script: Script) -> Iterator[Alteration]:
    written = literals(script, lambda node: re.fullmatch(r"(b?float|u?int)\d\w*|bool", string(node) or ""))
    for old, nodes in written.items():
        yield from itertools.islice(rewritten(nodes, old, _COMMON_DTYPES, "dtype"), 2)


def kernel_sizes(script: Script) -> Iterator[Alteration]:
    """A kernel has no inputs apart from its body, so each size changes wherever it stands."""
    if any(graph.parameters for graph in all_graphs(script)):
        return
    sizes = literals(script, lambda node: (integer(node) or 0) > 1 and script.in_tir(node))
    for old in sorted(sizes, reverse=True)[:2]:
        yield from rewritten(sizes[old], old, near(old)[:4], f"value in place of {old}")


def numbers(script: Script) -> Iterator[Alteration]:
    """Change each number wherever it stands, since sizes have to agree, and then in one place at a time."""
    groups = literals(script, lambda node: integer(node) is not None)
    for old, nodes in groups.items():
        yield from rewritten(nodes, old, (old + 1, 1, 2 * old))
    for old, nodes in groups.items():
        for node in nodes:
            yield from rewritten([node], old, (old + 1, old - 1))


def borrowed_numbers(script: Script) -> Iterator[Alteration]:
    """A test's numbers belong together, so one of them may do where another stands."""
    groups = literals(script, lambda node: (integer(node) or 0) > 1)
    for (old, nodes), new in itertools.product(groups.items(), groups):
        for node in nodes:
            yield from rewritten([node], old, [new], "number")


def kinds_of_numbers(script: Script) -> Iterator[Alteration]:
    """Write an operand that is an integer as a float, and a float as an integer."""
    indices = {node for access in script.all(ast.Subscript) for node in ast.walk(access.slice)}
    for node in script.all(ast.Constant):
        is_operand = isinstance(script.parent(node), ast.Call | ast.BinOp | ast.Compare) and node not in indices
        if is_operand and (script.in_graph(node) or script.in_tir(node)) and type(node.value) in (int, float):
            value: Any = node.value
            yield _replaced(node, ast.Constant(float(value) if isinstance(value, int) else math.ceil(min(value, 99))))


def operand_orders(script: Script) -> Iterator[Alteration]:
    for node in script.all(ast.expr):
        if isinstance(node, ast.BinOp) and (script.in_graph(node) or script.in_tir(node)):
            yield _replaced(node, changed(node, left=node.right, right=node.left))
        elif isinstance(node, ast.Call) and script.in_graph(node) and len(node.args) > 1:
            swapped = changed(node, args=[node.args[1], node.args[0], *node.args[2:]])
            if callee(node) != "Tensor":
                yield Alteration(_spelt(describe(node)), _spelt(describe(swapped)), {node: swapped})


def special_values(script: Script) -> Iterator[Alteration]:
    for node in script.all(ast.expr):
        if isinstance(node, ast.Call | ast.Attribute | ast.UnaryOp) and _NOT_FINITE.fullmatch(describe(node)):
            yield _replaced(node, ast.Constant(1.0))


def arithmetic(script: Script) -> Iterator[Alteration]:
    for node in script.all(ast.BinOp):
        if type(node.op) in _OTHER_OPERATORS:
            yield _replaced(node, changed(node, op=_OTHER_OPERATORS[type(node.op)]()))
    for negation in script.all(ast.UnaryOp):
        yield _replaced(negation, negation.operand, "value")


def targets(script: Script) -> Iterator[Alteration]:
    """Another target compiles here, but cannot run."""
    if script.facts.executes:
        return
    for node in script.all(ast.Constant):
        if string(node) in ("llvm", "cuda") or (string(node) == "c" and _is_target(script, node)):
            yield from rewritten([node], node.value, ["c" if node.value == "llvm" else "llvm"])


def _is_target(script: Script, node: ast.AST) -> bool:
    """Return whether the node is a target, or one of several that a loop tries."""
    holder = script.parent(node)
    if isinstance(holder, ast.Tuple | ast.List):
        return "llvm" in map(string, holder.elts)
    return is_build(holder) or callee(holder) == "Target" or getattr(holder, "arg", "") == "target"
