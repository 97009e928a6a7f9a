"""Edits that take an axis away from some inputs, together with the change to the graph that this needs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import callee, describe, find, integer
from strategies.graph import torch_form
from strategies.graph.dataflow import Graph
from strategies.graph.structure import bypassing
from strategies.graph.tensors import window
from strategies.shared.values import Value

_AXIS_KEYWORDS = ("dim", "dim0", "dim1", "start_dim", "end_dim")
# Operators whose first argument after the tensor is an axis.
_AXIS_FIRST = ("size", "softmax", "log_softmax", "cumsum", "unsqueeze", "squeeze", "select", "narrow", "cat", "stack")


def _without_axis(graph: Graph, name: str, from_end: int) -> Value | None:
    value = graph.value(name)
    sizes = graph.sizes(value)
    gone = len(sizes) - from_end
    if gone < 0 or 0 in sizes:
        return None
    parts = [0 if axis == gone else range(size) for axis, size in enumerate(sizes)]
    part = window(value, sizes, parts, graph.arguments.items.get(name) if graph.arguments else None)
    dynamic = tuple(axis - (axis > gone) for axis in value.dynamic if axis != gone)
    return replace(part, shape=sizes[:gone] + sizes[gone + 1 :], dynamic=dynamic)


def _added_axis(before: tuple[int, ...], after: tuple[int, ...]) -> int | None:
    """Counted from the end, as in broadcasting."""
    return next((len(after) - at for at in reversed(range(len(after))) if after[:at] + after[at + 1 :] == before), None)


@independent
def bypass_added_axis(script: Script) -> Iterator[Edit]:
    """Bypass a node that adds an axis, such as an embedding. The inputs that its result meets lose that axis too."""
    for graph in torch_form.graphs(script):
        for node in (each for each in reversed(graph.nodes) if len(each.outputs) == 1):
            met = [name for user in graph.flow.successors(node) for name in user.inputs if name in graph.parameters]
            for operand in (name for name in node.inputs[:2] if met and graph.value(name).is_tensor):
                axis = _added_axis(graph.sizes(graph.value(operand)), graph.sizes(graph.value(node.outputs[0])))
                if axis is not None:
                    plan = bypassing(graph, [(node, operand)])
                    inputs = {**plan.inputs, **{name: _without_axis(graph, name, axis) for name in met}}
                    yield Edit(f"{node.label} -> {operand}", graph.write(replace(plan, inputs=inputs)))


def _renumbered(function: ast.FunctionDef) -> dict[Any, Any]:
    axes = [each.value for each in find(function, ast.keyword) if each.arg in _AXIS_KEYWORDS]
    for call in find(function, ast.Call):
        if callee(call) in _AXIS_FIRST:
            axes += [each for each in call.args if integer(each) is not None][:1]
    patch: dict[Any, Any] = {axis: ast.Constant(number - 1) for axis in axes if (number := integer(axis))}
    for subscript in find(function, ast.Subscript):
        index = subscript.slice
        if isinstance(index, ast.Tuple) and len(index.elts) > 1 and describe(index.elts[0]) == ":":
            patch.update({index: index.elts[1]} if len(index.elts) == 2 else {index.elts[0]: None})
    return patch


@independent
def drop_first_axis(script: Script) -> Iterator[Edit]:
    """The inputs of the highest rank lose their first axis, and every axis that the graph names moves down."""
    for graph in torch_form.graphs(script):
        rank = max((len(graph.value(name).shape or ()) for name in graph.parameters), default=0)
        if rank > 1 and (renumbered := _renumbered(graph.function)):
            inputs = {name: _without_axis(graph, name, rank) for name in graph.parameters}
            yield Edit(f"of {rank}", {**graph.write(replace(graph.unchanged(), inputs=inputs)), **renumbered})
