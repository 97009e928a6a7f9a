"""Make the operators that have to stay as plain as they can be, and feed them from inputs."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from strategies.core.script import Patch, Script
from strategies.core.strategy import Edit, Edits, Propose, independent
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
from strategies.graph.dataflow import Graph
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
            operand = _alike(graph, node.outputs[0], list(node.inputs)) or next(iter(node.inputs), None)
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


@dataclass(frozen=True)
class _Hidden:
    """A tensor that `cut` cannot reach. Its graph is that of the entry, or one that the entry calls once."""

    entry: Graph
    graph: Graph
    name: str
    binding: ast.AST


def fresh_inputs(read: Reader) -> Propose:
    """New inputs take the place of values in a branch, or in a called function."""

    def propose(script: Script) -> Edits:
        hidden = [each for each in _hidden(script, list(read(script))) if each.graph.value(each.name).is_tensor]

        def combine(chosen: Sequence[int]) -> Patch:
            patch: dict[Any, Any] = {}
            for entry in dict.fromkeys(hidden[index].entry for index in chosen):
                patch.update(_as_inputs(entry, [hidden[index] for index in chosen if hidden[index].entry is entry]))
            return patch if script.allows(patch) else {}

        return Edits([f"{each.graph.function.name}: {each.name}" for each in hidden], combine)

    return propose


def _hidden(script: Script, graphs: list[Graph]) -> Iterator[_Hidden]:
    entries = {graph.function: graph for graph in graphs if not graph.callers}
    for graph in entries.values():
        for name, binding in _branch_bindings(graph):
            if len(script.names.definitions_of(find(binding, ast.Name)[0])) == 1:
                yield _Hidden(graph, graph, name, binding)
    for graph in (each for each in graphs if len(each.callers) == 1):
        entry = next((entries[each] for each in script.ancestors(graph.callers[0]) if each in entries), None)
        for node in reversed(graph.nodes):
            if entry and len(node.outputs) == 1 and node.outputs[0] not in graph.outputs:
                yield _Hidden(entry, graph, node.outputs[0], node.syntax)


def _as_inputs(entry: Graph, chosen: list[_Hidden]) -> Patch:
    gone = {each.binding for each in chosen}
    in_branches = [each for each in chosen if each.graph is entry]
    lost_reads = {name for each in in_branches for name in reads(each.binding)}
    still_read = {name.id for name in reads(entry.function) if name not in lost_reads}
    inputs = dict(entry.unchanged().inputs)
    inputs.update({each.name: entry.value(each.name) for each in in_branches if each.name in still_read})
    patch: dict[Any, Any] = {each.binding: None for each in in_branches}
    for called in dict.fromkeys(each.graph for each in chosen if each.graph is not entry):
        plan = settled(called, [node for node in called.nodes if node.syntax not in gone], called.outputs, {})
        passed = {f"{called.function.name}_{name}": value for name, value in plan.inputs.items() if value}
        inputs.update(passed)
        (call,) = called.callers
        patch.update({**called.write(plan), call: changed(call, args=[*call.args, *map(expression, passed)])})
    return {**entry.write(replace(entry.unchanged(), inputs=inputs)), **patch}
