"""ONNX's own definition of the operator in others."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs import static_shapes
from strategies.changes.repairs.repair import ONNX, ModelFailure, Repair

_INLINING = """\
def with_body_of(model, operator):
    \"""And with that of each operator within it that TVM lacks.\"""
    earlier = {node.op_type for node in model.graph.node}
    chosen = sorted({(node.domain, operator) for node in model.graph.node if node.op_type == operator})
    model = onnx.shape_inference.infer_shapes(model)  # some bodies depend on the types of the operands
    model = onnx.inliner.inline_selected_functions(model, chosen, inline_schema_functions=True)
    converters = tvm.relax.frontend.onnx.onnx_frontend._get_convert_map()
    for inner in sorted({node.op_type for node in model.graph.node} - earlier - set(converters)):
        model = with_body_of(model, inner)
    return model"""


def repairs(failure: ModelFailure) -> Iterator[Repair]:
    """A body computes its axes and shapes from constants, which TVM's converters need to have as such."""
    for operation in failure.operations(ONNX):
        if operation.has_definition:
            words = f"Replace `{operation.name}` by its function body."
            body = Repair(ONNX, words, (f'model = with_body_of(model, "{operation.name}")',), definitions=(_INLINING,))
            yield body
            yield body + static_shapes.FOLDING
            yield from (fixing + body + static_shapes.FOLDING for fixing in static_shapes.fixings(failure))
