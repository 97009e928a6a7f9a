"""An ONNX model in PyTorch's operators: a witness that shares no code with ONNX's evaluator.

An operator that is not here is replaced by its function body. An attribute that is not here is an error, and then
there is no witness.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from typing import Any

from ..models import onnx_running
from .onnx_evaluator import OnnxEvaluator
from .reference import NoReferenceError
from .torch_operators import TorchOperators

_MOST_NESTED = 3  # function bodies


class OnnxInTorch(OnnxEvaluator):
    name = "PyTorch's operators"

    def can_judge(self) -> bool:
        return super().can_judge() and importlib.util.find_spec("torch") is not None

    @functools.cached_property
    def _operators(self) -> TorchOperators:
        return TorchOperators(importlib.import_module("torch"))

    @functools.cached_property
    def _graph(self) -> Any:
        proto = onnx_running.converted(self.model.proto)
        for _ in range(_MOST_NESTED):
            lacking = {
                (each.domain, each.op_type) for each in proto.graph.node if not self._operators.function_for(each)
            }
            if not lacking:
                return proto.graph
            typed = sys.modules["onnx"].shape_inference.infer_shapes(proto)
            inline = importlib.import_module("onnx.inliner").inline_selected_functions
            proto = inline(typed, sorted(lacking), inline_schema_functions=True)
        raise NoReferenceError(f"we have no PyTorch form of {min(lacking)[1]}")

    def compute(self, inputs: list[Any]) -> list[Any]:
        graph, tensor = self._graph, self._operators.tensor
        values = {each.name: tensor(each) for each in graph.initializer}
        values.update(zip(onnx_running.input_names(self.model.proto), map(tensor, inputs)))
        for node in graph.node:
            attributes = {each.name: sys.modules["onnx"].helper.get_attribute_value(each) for each in node.attribute}
            result = self._operators.function_for(node)(
                *(values[name] if name else None for name in node.input), **attributes
            )
            values.update(zip(node.output, result if isinstance(result, tuple) else [result]))
        return [values[each.name].numpy() for each in graph.output]
