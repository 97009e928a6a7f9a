"""Edits to the nodes, inputs and outputs of a graph, in any form."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import networkx as nx

from strategies.core.script import Patch, Script
from strategies.core.strategy import Edits, Propose
from strategies.graph.dataflow import Graph, Node, Plan
from strategies.graph.tensors import Fill

Reader = Callable[[Script], Iterable[Graph]]
Item = TypeVar("Item")


def planned(
    read: Reader,
    items: Callable[[Graph], Iterable[tuple[str, Item]]],
    plan: Callable[[Graph, list[Item]], Plan | None],
) -> Propose:
    """A strategy whose edits are a graph's labelled `items`, any subset of which makes one `plan`."""

    def propose(script: Script) -> Edits:
        edits = [(graph, label, item) for graph in read(script) for label, item in items(graph)]

        def combine(chosen: Sequence[int]) -> Patch:
            by_graph: dict[Graph, list[Item]] = collections.defaultdict(list)
            for index in chosen:
                by_graph[edits[index][0]].append(edits[index][2])
            patch: dict[Any, Any] = {}
            for graph, subset in by_graph.items():
                if made := plan(graph, subset):
                    patch.update(graph.write(made))
            return patch if script.allows(patch) else {}

        return Edits([f"{graph.function.name}: {label}" for graph, label, _ in edits], combine)

    return propose


def _needed(graph: Graph, roots: Iterable[Node], edges: Iterable[tuple[Node, Node]]) -> set[Node]:
    """The roots and all that they depend on."""
    flow: nx.DiGraph[Any] = nx.DiGraph((user, producer) for producer, user in edges)
    flow.add_edges_from((graph, root) for root in roots)
    return set(nx.descendants(flow, graph)) if graph in flow else set()


def settled(graph: Graph, nodes: Collection[Node], outputs: Sequence[str], aliases: Mapping[str, str]) -> Plan:
    """Drop what has just become unused, and make an input of each value that has lost its producer."""
    producers = {name: node for node in nodes for name in node.outputs}
    uses = {node: [aliases.get(name, name) for name in node.inputs] for node in nodes}
    was_used = {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)}
    roots = [node for node in nodes if was_used.isdisjoint(node.outputs)]
    roots += [producers[name] for name in outputs if name in producers]
    alive = _needed(graph, roots, ((producers[n], node) for node in nodes for n in uses[node] if n in producers))
    kept = [node for node in graph.nodes if node in alive]
    used = dict.fromkeys([*(name for node in kept for name in uses[node]), *outputs])
    inputs = {name: None for name in graph.parameters if name in used or name not in was_used}
    new = {name: graph.value(name) for name in used if name in graph.producers and name not in producers}
    return Plan(kept, {**inputs, **new}, outputs, aliases)


def cut(read: Reader, fill: Fill = "real") -> Propose:
    """Remove nodes. What they computed becomes an input, and what only they used becomes an output.

    The last node comes first, so that of two operators with wrong results the earlier one remains.
    """

    def items(graph: Graph) -> Iterable[tuple[str, Node]]:
        if graph.callers or (fill != "real" and not graph.script.facts.executes):
            return []
        return [(node.label, node) for node in reversed(graph.nodes)]

    return planned(read, items, lambda graph, removed: without(graph, removed, fill))


def without(graph: Graph, removed: list[Node], fill: Fill = "real") -> Plan | None:
    gone = set(removed)
    bound = [(graph.producers[n], node) for node in graph.nodes for n in node.inputs if _is_bound(graph, n)]
    staying = _needed(graph, (node for node in graph.nodes if node not in gone), bound)
    kept = [node for node in graph.nodes if node in staying]
    outputs = _outputs(graph, kept)
    if len(kept) == len(graph.nodes) or not outputs:
        return None
    return replace(settled(graph, kept, outputs, {}), fill=fill)


def _is_bound(graph: Graph, name: str) -> bool:
    return name in graph.producers and not graph.can_be_input(name)


def _outputs(graph: Graph, kept: list[Node]) -> list[str]:
    used = {name for node in kept for name in node.inputs}
    was_used = {name for node in graph.nodes for name in node.inputs}
    made = [name for node in kept for name in node.outputs]
    was_output = set(graph.outputs)
    outputs = [name for name in made if name in was_output or (name in was_used and name not in used)]
    outputs += [name for node in kept if not node.outputs for name in node.inputs[:1] if name not in outputs]
    if graph.script.facts.compares:  # the script compares one tensor
        return [name for name in outputs or made if graph.value(name).is_tensor][-1:]
    return outputs or made[-1:] or [name for name in graph.parameters if name in was_used][-1:]


def bypass(read: Reader) -> Propose:
    """Use one of a node's inputs in place of its result; first those of the same type."""

    def items(graph: Graph) -> Iterable[tuple[str, tuple[Node, str]]]:
        def differs(pair: tuple[Node, str]) -> tuple[bool, int]:
            result, operand = graph.value(pair[0].outputs[0]), graph.value(pair[1])
            return (result.shape, result.dtype) != (operand.shape, operand.dtype), pair[0].inputs.index(pair[1])

        pairs = [(node, name) for node in reversed(graph.nodes) if len(node.outputs) == 1 for name in node.inputs[:2]]
        pairs = pairs if len(graph.nodes) > 1 or graph.callers else []  # `cut` tries the empty graph
        return [(f"{node.label} -> {name}", (node, name)) for node, name in sorted(pairs, key=differs)]

    return planned(read, items, bypassing)


def bypassing(graph: Graph, chosen: list[tuple[Node, str]]) -> Plan:
    operands = dict(reversed(chosen))
    aliases: dict[str, str] = {}
    for node in graph.nodes:
        if node in operands:
            aliases[node.outputs[0]] = aliases.get(operands[node], operands[node])
    outputs = [aliases.get(name, name) for name in graph.outputs]
    return settled(graph, [node for node in graph.nodes if node not in operands], outputs, aliases)


def drop_outputs(read: Reader) -> Propose:
    def items(graph: Graph) -> Iterable[tuple[str, int]]:
        return [(name, index) for index, name in enumerate(graph.outputs) if len(graph.outputs) > 1]

    def plan(graph: Graph, dropped: list[int]) -> Plan | None:
        gone = set(dropped)
        outputs = [name for index, name in enumerate(graph.outputs) if index not in gone]
        return settled(graph, graph.nodes, outputs, {}) if outputs else None

    return planned(read, items, plan)


def drop_inputs(read: Reader) -> Propose:
    """Drop an input that nothing uses, or use another input in its place."""

    def items(graph: Graph) -> Iterable[tuple[str, tuple[str, str]]]:
        used = {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)}
        yield from ((name, (name, "")) for name in graph.parameters if name not in used)
        first: dict[object, str] = {}
        for name in graph.parameters:
            value = graph.value(name)
            twin = first.setdefault((value.shape, value.dtype), name) if name in used and value.is_tensor else name
            if twin != name:
                yield f"{name} -> {twin}", (name, twin)

    def plan(graph: Graph, dropped: list[tuple[str, str]]) -> Plan:
        aliases = {name: twin for name, twin in dropped if twin}
        gone = dict(dropped)
        inputs = {name: None for name in graph.parameters if name not in gone}
        return Plan(graph.nodes, inputs, [aliases.get(name, name) for name in graph.outputs], aliases)

    return planned(read, items, plan)
