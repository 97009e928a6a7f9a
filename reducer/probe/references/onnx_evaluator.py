"""ONNX's own evaluator, which is written in NumPy."""

from __future__ import annotations

import sys
from typing import Any

from ..models import onnx_running
from ..models.onnx_model import OnnxModel
from .reference import Reference, require_weights, widened


class OnnxEvaluator(Reference):
    name = "ONNX's reference evaluator"

    def can_judge(self) -> bool:
        if not isinstance(self.model, OnnxModel):
            return False
        if extras := self.execution.inputs[len(onnx_running.input_names(self.model.proto)) :]:
            to_array = sys.modules["onnx"].numpy_helper.to_array
            require_weights(extras, list(map(to_array, self.model.proto.graph.initializer)))
        return True

    def compute(self, inputs: list[Any]) -> list[Any]:
        return onnx_running.evaluate(self.model.proto, inputs)

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        return onnx_running.evaluate(onnx_running.widened(self.model.proto), widened(inputs))
