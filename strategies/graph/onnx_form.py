"""An ONNX model in the text format, as a graph."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from strategies.core import onnx_text
from strategies.core.embedded import OnnxText
from strategies.core.script import Script
from strategies.core.syntax import assigned_name, expression, is_onnx_graph, statement, writes
from strategies.graph.dataflow import Graph, Plan
from strategies.graph.tensors import Arguments
from strategies.shared.values import Value

_MOST_INDICES = 8


def graphs(script: Script) -> Iterator[Graph]:
    for function in filter(is_onnx_graph, script.all(ast.FunctionDef)):
        if is_local_function(script, function):
            continue
        graph = OnnxForm(script, function)
        if graph.read(each for each in function.body[:-1] if not isinstance(each, ast.AnnAssign)):
            yield graph


def is_local_function(script: Script, function: ast.FunctionDef) -> bool:
    holder = script.parent(function)
    return isinstance(holder, OnnxText) and holder.body[0] is not function


def is_index(value: Value) -> bool:
    """Shapes, axes and bounds: an importer needs them as constants."""
    small = value.data is not None and len(value.data) <= _MOST_INDICES
    return small and value.dtype == "int64" and len(value.shape or ()) <= 1


def data_text(value: Value) -> str:
    """Ones stand in for content that is too large to have been recorded."""
    data = value.data if value.data is not None else [1]
    return ", ".join(repr(item + 0) if math.isfinite(item) else str(item) for item in data)


def constant(name: str, value: Value) -> ast.stmt:
    return statement(f"{name}: {onnx_text.type_annotation(value)} = [{data_text(value)}]")


def output_annotation(value: Value) -> str:
    """Outputs declare only their rank, so that they stay true when other shapes shrink."""
    return onnx_text.type_annotation(rank_only(value))


def rank_only(value: Value) -> Value:
    return value if value.shape is None else Value(("?",) * len(value.shape), value.dtype)


class OnnxForm(Graph):
    """The main graph of a model. A node with subgraphs is one node here; `strategies.onnx` looks inside."""

    def __init__(self, script: Script, function: ast.FunctionDef) -> None:
        super().__init__(script, function, function.args.args, function.name)
        self.constants = {assigned_name(each): each for each in function.body if isinstance(each, ast.AnnAssign)}
        self.feed(Arguments.of_run(script, "main", list(self.parameters)))

    def defined_by(self, statement: ast.stmt) -> list[str]:
        return writes(statement.targets[0]) if isinstance(statement, ast.Assign) else []

    def parameter(self, name: str, value: Value) -> ast.arg:
        return ast.arg(name, expression(onnx_text.annotation(value.dtype, value.shape or ())))

    def write(self, plan: Plan) -> dict[Any, Any]:
        computed = {name: value for name, value in plan.inputs.items() if value and name in self.producers}
        indices = {name: value for name, value in computed.items() if is_index(value) and name not in plan.outputs}
        patch = super().write(replace(plan, inputs={n: v for n, v in plan.inputs.items() if n not in indices}))
        for name, value in indices.items():
            patch[self.producers[name].syntax] = constant(name, value)
        patch.update({each: None for name, each in self.constants.items() if name in plan.inputs})
        return patch

    def finish(self, plan: Plan, patch: dict[Any, Any]) -> None:
        retyped = [(self.value(name), new) for name, new in plan.inputs.items() if new and name in self.parameters]
        lost = max((len(old.shape or ()) - len(new.shape or ()) for old, new in retyped), key=abs, default=0)
        dtypes = {old.dtype: new.dtype for old, new in retyped}
        values = [self.value(name) for name in plan.outputs]
        if not all(value.is_tensor or value.text for value in values):
            return
        kinds = []
        for value in values:
            if value.shape is not None:
                value = Value((1,) * (len(value.shape) - lost), dtypes.get(value.dtype, value.dtype))
            kinds.append(output_annotation(value))
        patch[self.function.returns] = expression(f"[{', '.join(kinds)}]")
