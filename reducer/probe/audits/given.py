"""What a script last handed to TVM, as text.

A check that we cannot judge compares TVM's output with a fixed expectation. The same output may be right for another
program, so pinning the output is not enough.
"""

from __future__ import annotations

from typing import Any

from .. import state
from ..models.onnx_model import OnnxModel
from ..models.relax_model import RelaxModel
from ..models.torch_model import ExportedModel, TracedModel


def described() -> str:
    latest = next(iter(state.current().products), None)
    if latest is None:
        return ""
    chain = latest[2].chain()
    steps = [getattr(link.step, "function", "") for link in chain if link.step.kind == "primitive"]
    steps += [change.name for link in chain for change in link.changes]
    return repr((_of_model(chain[0].model), steps))


def _of_model(model: Any) -> str:
    if isinstance(model, RelaxModel):
        return str(model.module)
    if isinstance(model, OnnxModel):
        graph = model.proto.graph
        constants = [each if len(each.raw_data) < 1024 else each.dims for each in graph.initializer]
        return str([*model.proto.opset_import, *graph.input, *graph.node, *constants])
    if isinstance(model, ExportedModel):
        return str(model.program.graph)
    return str(model.graph.graph) if isinstance(model, TracedModel) else ""
