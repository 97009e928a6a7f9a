"""onnxruntime, where it is installed. It has few float64 kernels, so for those the evaluator stands in."""

from __future__ import annotations

import functools
import importlib
import importlib.util
from typing import Any

from ..models import onnx_running
from .onnx_evaluator import OnnxEvaluator


class OnnxRuntime(OnnxEvaluator):
    name = "onnxruntime"

    def can_judge(self) -> bool:
        return super().can_judge() and importlib.util.find_spec("onnxruntime") is not None

    @functools.cached_property
    def _session(self) -> Any:
        return onnx_running.session(self.model.proto)

    def compute(self, inputs: list[Any]) -> list[Any]:
        return list(self._session.run(None, dict(zip(onnx_running.input_names(self.model.proto), inputs))))
