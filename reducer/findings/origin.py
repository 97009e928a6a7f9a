"""Where each operator of the result is in the user's own model: its node, its line, or in Relax its binding."""

from __future__ import annotations

import ast
import collections
import re

from reducer.findings.subject import Subject
from reducer.result import Place
from strategies.core.script import Script
from strategies.core.size import is_bare_layer
from strategies.graph.dataflow import Node
from strategies.graph.forms import all_graphs
from strategies.ingredients import plain


def find(subject: Subject) -> list[Place]:
    places = subject.observed.record.places
    if not subject.steps[0]:
        return []
    final = subject.script
    count = len(_nodes(final)) + sum(is_bare_layer(final, node) for node in final.nodes)
    nodes = flattened_nodes(subject.steps, count)
    named = [(node, node.outputs[0]) for node in nodes if node.outputs and _remains(node, subject)]
    found = [(node, name, places.get(name, "") if places else name) for node, name in named]
    return [Place(_name(node), subject.trace(place), name) for node, name, place in found if place]


def flattened_nodes(steps: list[str], count: int) -> list[Node]:
    """Follow the last script's `count` nodes back to a script in which they still have their flattened names."""
    labels = {node.label for node in _nodes(Script(steps[0])) if isinstance(node.syntax, ast.stmt)}
    later: list[Node] = []
    followed: list[Node] = []
    for text in reversed(steps):
        nodes = _nodes(Script(text))
        if not later:  # so far the model has been a bare layer
            followed = nodes if len(nodes) == count else []
        elif len(nodes) == len(later):  # an edit that removes no node keeps their order
            followed = [earlier for earlier, node in zip(nodes, later) if node in followed]
        else:
            by_outputs = collections.defaultdict(list)
            for node in nodes:
                by_outputs[node.outputs].append(node)
            followed = [by_outputs[node.outputs][0] for node in followed if len(by_outputs[node.outputs]) == 1]
        if nodes and all(node.label in labels for node in followed):
            return followed
        later = nodes
    return []


def _remains(node: Node, subject: Subject) -> bool:
    """One that has given way to a simpler operator does not matter to the failure."""
    is_named = re.fullmatch(r"(R|op|torch\.ops)\.[\w.]+", node.operator)
    return not is_named or plain(node.operator) in map(plain, subject.claim("ingredients"))


def _nodes(script: Script) -> list[Node]:
    return [node for graph in all_graphs(script) for node in graph.nodes]


def _name(node: Node) -> str:
    return node.operator.removeprefix("op.").removeprefix("torch.ops.")
