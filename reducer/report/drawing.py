"""Lay a dataflow graph out in rows, top to bottom. Boxes keep their size, so a large graph scrolls."""

from __future__ import annotations

import collections
from collections.abc import Collection
from dataclasses import dataclass

import networkx as nx

from strategies.core.script import Script
from strategies.graph.dataflow import Graph
from strategies.graph.forms import all_graphs

WIDTH, HEIGHT = 150, 24
_COLUMN, _ROW, _MARGIN = WIDTH + 16, HEIGHT + 16, 70
_MOST_NODES = 600
_WITH_ALL_INPUTS = 30  # in a larger graph, the weights would crowd out the operators
_LABEL_WIDTH = 20


@dataclass(frozen=True)
class Box:
    x: int
    y: int
    label: str
    hint: str
    kind: str  # input, operator or survivor


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    edges: list[str]  # SVG paths
    width: int
    height: int
    operators: int
    left_out: int


def largest_graph(text: str) -> Graph | None:
    return max(all_graphs(Script(text)), key=lambda graph: len(graph.nodes), default=None)


def draw(graph: Graph, highlighted: Collection[str]) -> Drawing:
    first = next((index for index, node in enumerate(graph.nodes) if node.label in highlighted), 0)
    start = max(0, min(first - _MOST_NODES // 2, len(graph.nodes) - _MOST_NODES))
    nodes = graph.nodes[start : start + _MOST_NODES]
    inputs = list(graph.parameters)[: None if len(nodes) <= _WITH_ALL_INPUTS else 1]
    flow: nx.DiGraph[object] = nx.DiGraph()
    flow.add_nodes_from([*inputs, *nodes])
    sources = ((graph.producers.get(name, name), node) for node in nodes for name in node.inputs)
    flow.add_edges_from([(source, node) for source, node in sources if source in flow])
    places = _places(flow)
    boxes = [Box(*places[name], name[:_LABEL_WIDTH], name, "input") for name in inputs]
    for node in nodes:
        label = node.operator.removeprefix("torch.ops.aten.").removeprefix("op.").removeprefix("torch.nn.functional.")
        kind = "survivor" if node.label in highlighted else "operator"
        boxes.append(Box(*places[node], label[:_LABEL_WIDTH], node.label, kind))
    return Drawing(
        boxes,
        [_edge(places[source], places[user]) for source, user in flow.edges],
        width=max((box.x for box in boxes), default=0) + WIDTH + _MARGIN,
        height=max((box.y for box in boxes), default=0) + _ROW,
        operators=len(graph.nodes),
        left_out=len(graph.nodes) - len(nodes),
    )


def _places(flow: nx.DiGraph[object]) -> dict[object, tuple[int, int]]:
    rows = {node: row for row, layer in enumerate(nx.topological_generations(flow)) for node in layer}
    for node in flow:  # a source sits just above its first user
        if not flow.in_degree(node):
            rows[node] = min((rows[user] - 1 for user in flow.successors(node)), default=0)
    taken: collections.Counter[int] = collections.Counter()
    places = {}
    for node in sorted(flow, key=lambda node: not flow.in_degree(node)):
        places[node] = (_MARGIN + taken[rows[node]] * _COLUMN, 8 + rows[node] * _ROW)
        taken[rows[node]] += 1
    return places


def _edge(source: tuple[int, int], user: tuple[int, int]) -> str:
    (x1, y1), (x2, y2) = source, user
    if y2 - y1 == _ROW:
        return f"M{x1 + WIDTH // 2},{y1 + HEIGHT} L{x2 + WIDTH // 2},{y2}"
    bend = min(_MARGIN + 15, 14 + 7 * (y2 - y1) // _ROW)  # round the rows between, by their left side
    y1, y2 = y1 + HEIGHT // 2, y2 + HEIGHT // 2
    return f"M{x1},{y1} C{x1 - bend},{y1} {x2 - bend},{y2} {x2},{y2}"
