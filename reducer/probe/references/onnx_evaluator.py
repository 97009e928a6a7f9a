"""ONNX's own evaluator, which is written in NumPy."""

from __future__ import annotations

import sys
from typing import Any

from .. import arrays
from ..models import onnx_running
from ..models.onnx_model import OnnxModel
from . import scalars
from .reference import Reference, require_weights, widened


class OnnxEvaluator(Reference):
    name = "ONNX's reference evaluator"
    needs_witness = True
    model_class = OnnxModel
    model: OnnxModel

    def can_judge(self) -> bool:
        if extras := self.execution.inputs[len(onnx_running.input_names(self.model.proto)) :]:
            to_array = sys.modules["onnx"].numpy_helper.to_array
            require_weights(extras, list(map(to_array, self.model.proto.graph.initializer)))
        return True

    def compute(self, inputs: list[Any]) -> list[Any]:
        return onnx_running.evaluate(self.model.proto, inputs)

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        return onnx_running.evaluate(onnx_running.widened(self.model.proto), widened(inputs))

    def hazards(self, inputs: list[Any]) -> set[str]:
        if not any(name.startswith("Cast") for name in self.model.operators()):
            return set()
        values = onnx_running.intermediates(self.model.proto, inputs)
        for node in (each for each in self.model.proto.graph.node if each.op_type.startswith("Cast")):
            given, result = values[node.input[0]], values[node.output[0]]
            is_to_integer = arrays.is_floating(given) and result.dtype.kind in "iu"
            if is_to_integer and (sys.modules["numpy"].trunc(arrays.wide(given)) != result).any():
                return {scalars.UNFIT_CAST}
        return set()
