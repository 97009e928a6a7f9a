"""Another opset, for which TVM has another converter."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs.repair import ONNX, ModelFailure, Repair


def repairs(failure: ModelFailure) -> Iterator[Repair]:
    for operation in failure.operations(ONNX)[:1]:
        for opset in operation.other_opsets:
            statement = f"model = onnx.version_converter.convert_version(model, {opset})"
            yield Repair(ONNX, f"Convert the model to opset {opset}.", (statement,))
