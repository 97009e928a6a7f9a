"""Further strategies for torch and ONNX models."""

from strategies.core.strategy import Strategy
from strategies.onnx import hoisting, subgraphs
from strategies.torch import axes, dims, submodules

EARLY: tuple[Strategy, ...] = (
    Strategy("onnx: hoist subgraphs", "model", hoisting.hoist),
    Strategy("onnx: inline functions", "model", hoisting.inline_functions),
    Strategy("onnx: drop results of subgraphs", "model", subgraphs.drop_results, bulk=True),
    Strategy("onnx: cut subgraphs", "model", subgraphs.cut, bulk=True),
    Strategy("onnx: bypass in subgraphs", "model", subgraphs.bypass, bulk=True),
    Strategy("drop dynamic ranges", "model", dims.drop_ranges),
    Strategy("skip submodules", "model", submodules.skip_calls, bulk=True),
    Strategy("use the outputs of submodules", "model", submodules.use_outputs, bulk=True),
)
LATE: tuple[Strategy, ...] = (
    Strategy("torch: bypass an added axis", "model", axes.bypass_added_axis),
    Strategy("torch: drop the first axis", "model", axes.drop_first_axis),
    Strategy("inline module classes", "model", submodules.inline_classes),
)
