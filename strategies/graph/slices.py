"""Cut a graph down to one node and what follows from it."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx

from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.graph.forms import all_graphs
from strategies.graph.structure import without

_GROWTH = 3


def starting_at(script: Script, variable: str) -> Iterator[Script]:
    """Yield the script with only the node that computes a variable, and then with ever more of its users."""
    for graph in all_graphs(script):
        if variable not in graph.producers:
            continue
        first = graph.producers[variable]
        following = nx.descendants(graph.flow, first)
        path = [first, *(node for node in graph.nodes if node in following)]
        count = 1
        while count < _GROWTH * len(path):
            kept = set(path[:count])
            plan = without(graph, [node for node in graph.nodes if node not in kept])
            if plan and (cut := candidate(script, graph.write(plan))):
                yield cut
            count *= _GROWTH
