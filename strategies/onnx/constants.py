"""Decide which constants of a recorded model are written out, and which become inputs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from strategies.shared.graphs import OnnxAttribute, OnnxGraph, OnnxNode, OnnxTensor
from strategies.shared.values import Value

_SMALL = 4  # elements of a floating-point constant that is no weight: scales, bounds and the like


def is_weight(tensor: OnnxTensor) -> bool:
    """An importer seldom needs such a constant's contents."""
    count = math.prod(map(int, tensor.value.shape or ()))
    return tensor.words is None or ("float" in tensor.value.dtype and count > _SMALL)


def is_too_large(tensor: OnnxTensor) -> bool:
    return tensor.words is None


def in_every_graph(graph: OnnxGraph, change: Callable[[OnnxGraph], OnnxGraph]) -> OnnxGraph:
    """Change a graph, and then each subgraph of it."""

    def inside(attribute: OnnxAttribute) -> OnnxAttribute:
        if isinstance(attribute.value, OnnxGraph):
            return replace(attribute, value=in_every_graph(attribute.value, change))
        return attribute

    graph = change(graph)
    nodes = (replace(node, attributes=tuple(map(inside, node.attributes))) for node in graph.nodes)
    return replace(graph, nodes=tuple(nodes))


def _held(node: OnnxNode) -> OnnxTensor | None:
    value = node.attributes[0].value if node.operator == "Constant" and node.attributes else None
    return value if isinstance(value, OnnxTensor) else None


def as_initializers(model: OnnxGraph, chosen: Callable[[OnnxTensor], bool]) -> OnnxGraph:
    """The chosen `Constant` nodes become initializers, which are shorter and count as no operators."""

    def change(graph: OnnxGraph) -> OnnxGraph:
        held = {node.outputs[0]: tensor for node in graph.nodes if (tensor := _held(node)) and chosen(tensor)}
        nodes = tuple(node for node in graph.nodes if held.keys().isdisjoint(node.outputs))
        return replace(graph, constants={**graph.constants, **held}, nodes=nodes)

    return in_every_graph(model, change)


def as_inputs(model: OnnxGraph, chosen: Callable[[OnnxTensor], bool]) -> OnnxGraph:
    """The chosen initializers, of subgraphs too, become the model's last inputs."""
    inputs: dict[str, Value] = {}

    def change(graph: OnnxGraph) -> OnnxGraph:
        results = dict(graph.outputs) if graph is not model else {}  # a subgraph cannot return an outer value
        leaving = {name: tensor for name, tensor in graph.constants.items() if chosen(tensor)}
        copies = []
        for name, tensor in leaving.items():
            outer = f"{name}__input" if name in results else name
            inputs[outer] = tensor.value
            if outer != name:
                copies.append(OnnxNode("Identity", (outer,), (name,)))
        staying = {name: tensor for name, tensor in graph.constants.items() if name not in leaving}
        return replace(graph, constants=staying, nodes=(*copies, *graph.nodes))

    changed = in_every_graph(model, change)
    return replace(changed, inputs={**model.inputs, **inputs})
