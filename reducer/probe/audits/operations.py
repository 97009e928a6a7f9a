"""Each operator of a model with the operands that it really gets, given before it is computed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ..models import onnx_running
from ..models.literals import as_array
from ..models.onnx_model import OnnxModel
from ..models.torch_model import ExportedModel

Operation = tuple[str, list[Any]]


def of(model: Any, inputs: list[Any]) -> Iterator[Operation]:
    if isinstance(model, OnnxModel):
        yield from _of_onnx(model.proto, inputs)
    elif isinstance(model, ExportedModel):
        yield from _of_torch(model.program, inputs)


def _of_onnx(proto: Any, inputs: list[Any]) -> Iterator[Operation]:
    known = onnx_running.intermediates(proto, inputs)
    for node in proto.graph.node:
        yield node.op_type, [known.get(name) for name in node.input]


def _of_torch(program: Any, inputs: list[Any]) -> Iterator[Operation]:
    torch, graph, remaining = sys.modules["torch"], program.module(), iter(inputs)
    examples = torch.utils._pytree.tree_leaves(program.example_inputs)
    interpreter = torch.fx.Interpreter(graph)
    interpreter.args_iter = (torch.tensor(next(remaining)) if torch.is_tensor(each) else each for each in examples)
    for node in graph.graph.nodes:
        if node.op == "call_function":
            operands = interpreter.fetch_args_kwargs_from_env(node)[0]
            yield node.target.__name__, [as_array(each) for each in operands[:2]]
        interpreter.env[node] = interpreter.run_node(node)
