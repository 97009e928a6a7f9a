"""The forms that a graph can take."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Axis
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
