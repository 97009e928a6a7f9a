"""The forms that a graph can take."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from strategies.core import tags
from strategies.core.script import Script
from strategies.core.strategy import Axis
from strategies.core.syntax import value_of
from strategies.graph import onnx_form, relax_form, torch_form
from strategies.graph.dataflow import Graph
from strategies.graph.structure import Reader

FORMS: tuple[tuple[str, Axis, Reader], ...] = (
    ("torch", "model", torch_form.graphs),
    ("onnx", "model", onnx_form.graphs),
    ("relax", "ir", relax_form.graphs),
)


def all_graphs(script: Script) -> Iterator[Graph]:
    for _, _, read in FORMS:
        yield from read(script)


def tagged(script: Script, only: Collection[str] | None = None) -> Script:
    """With each operator tagged by its label; or only those that have one of some labels."""
    nodes = [node for graph in all_graphs(script) for node in graph.nodes if only is None or node.label in only]
    labels = {value_of(node.syntax) or node.syntax: node.label for node in nodes}
    return Script(script.text, script.facts, tags.at(script.tree, labels))
