"""Make the operators that have to stay as plain as they can be, and feed them from inputs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from strategies.core.script import Script
from strategies.core.strategy import Edit, Propose, independent
from strategies.core.syntax import (
    assigned_name,
    callee,
    changed,
    describe,
    dotted,
    expression,
    find,
    is_forward,
    is_relax_function,
    reads,
    value_of,
)
from strategies.graph.dataflow import Graph, Node
from strategies.graph.structure import Reader, settled


def simplest(graph: Graph) -> str:
    """An elementwise operator of one operand, that every importer and backend has."""
    if is_relax_function(graph.function):
        return "R.abs"
    return "torch.abs" if is_forward(graph.function) else "op.Abs"


def _alike(graph: Graph, name: str, others: list[str]) -> str | None:
    """The first of the others that has this one's type; or the first, where that type is not known."""
    value = graph.value(name)
    if not value.is_tensor:
        return others[0] if others and not value.text else None
    return next(
        (each for each in others if (graph.value(each).shape, graph.value(each).dtype) == (value.shape, value.dtype)),
        None,
    )


def simplify_operators(read: Reader) -> Propose:
    """Where `bypass` fails because some operator has to be there, any one may do."""

    def edits(script: Script) -> Iterator[Edit]:
        graphs = list(read(script))
        nodes = [(graph, node) for graph in graphs for node in graph.nodes if len(node.outputs) == 1]
        if len(nodes) < 2:  # a lone operator is the trigger
            return
        for graph, node in nodes:
            value = value_of(node.syntax) or node.syntax
            operand = _alike(graph, node.outputs[0], list(node.inputs))
            if operand and isinstance(value, ast.Call) and not node.mutates:
                yield Edit(f"{graph.function.name}: {node.label}", {value: expression(f"{simplest(graph)}({operand})")})

    return independent(edits)


def _branch_bindings(graph: Graph) -> Iterator[tuple[str, ast.stmt]]:
    """The variables that are local to a branch. The graph sees the whole `if` as one node."""
    for node in graph.nodes:
        if not isinstance(node.syntax, ast.If):
            continue
        for each in find(node.syntax, ast.stmt):
            if (name := assigned_name(each)) and name not in node.outputs:
                yield name, each


def _is_constant(operand: ast.expr) -> bool:
    is_attribute = isinstance(operand, ast.Attribute) and dotted(operand.value) == "self"
    return is_attribute or callee(operand) in ("const", "tensor")


def use_inputs(read: Reader) -> Propose:
    """An input that is there already takes the place of a computed operand, or of a constant."""

    def edits(script: Script) -> Iterator[Edit]:
        for graph in read(script):
            inputs = [name for name in graph.parameters if graph.value(name).is_tensor] or list(graph.parameters)
            if not inputs:
                continue
            calls = [call for node in graph.nodes for call in find(node.syntax, ast.Call)]
            uses: dict[str, list[ast.Name]] = {name: [] for name in (*graph.producers, *dict(_branch_bindings(graph)))}
            for name in (name for call in calls for each in call.args for name in reads(each) if name.id in uses):
                uses[name.id].append(name)
            for old, names in uses.items():
                if names and (new := _alike(graph, old, inputs)):
                    yield Edit(f"{graph.function.name}: {old} -> {new}", dict.fromkeys(names, expression(new)))
            for constant in (each for call in calls for each in call.args if _is_constant(each)):
                yield Edit(f"{graph.function.name}: {describe(constant)}", {constant: expression(inputs[0])})

    return independent(edits)


def fresh_inputs(read: Reader) -> Propose:
    """A new input takes the place of a value that `cut` cannot reach: one in a branch, or in a called function."""

    def edits(script: Script) -> Iterator[Edit]:
        graphs = list(read(script))
        entries = {graph.function: graph for graph in graphs if not graph.callers}
        for graph in entries.values():
            for name, binding in _branch_bindings(graph):
                if graph.value(name).is_tensor and len(script.names.definitions_of(find(binding, ast.Name)[0])) == 1:
                    plan = replace(graph.unchanged(), inputs={**graph.unchanged().inputs, name: graph.value(name)})
                    yield Edit(f"{graph.function.name}: {name}", {**graph.write(plan), binding: None})
        for graph in (each for each in graphs if len(each.callers) == 1):
            caller = next((entries[each] for each in script.ancestors(graph.callers[0]) if each in entries), None)
            if caller is None:
                continue
            for node in reversed(graph.nodes):
                if len(node.outputs) == 1 and node.outputs[0] not in graph.outputs:
                    yield from _passed_down(caller, graph, node)

    return independent(edits)


def _passed_down(caller: Graph, graph: Graph, node: Node) -> Iterator[Edit]:
    (name,), (call,) = node.outputs, graph.callers
    plan = settled(graph, [each for each in graph.nodes if each is not node], graph.outputs, {})
    if name in plan.inputs and graph.value(name).is_tensor:
        outer = f"{graph.function.name}_{name}"
        gained = replace(caller.unchanged(), inputs={**caller.unchanged().inputs, outer: graph.value(name)})
        passing = {call: changed(call, args=[*call.args, expression(outer)])}
        yield Edit(f"{graph.function.name}: {name}", {**caller.write(gained), **graph.write(plan), **passing})
