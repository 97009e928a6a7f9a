"""The PyTorch module that was exported or traced."""

from __future__ import annotations

import copy
import itertools
import sys
from collections.abc import Iterator
from typing import Any, ClassVar

from ..model import Model
from ..models.literals import as_array, leaves
from ..models.torch_model import ExportedModel, TorchModel
from . import torch_choices
from .reference import Reference, require_weights, widened


class EagerTorch(Reference):
    name = "eager PyTorch"
    model_class: ClassVar[type[Model]] = TorchModel
    model: TorchModel

    def can_judge(self) -> bool:
        torch = sys.modules["torch"]
        tensors = list(filter(torch.is_tensor, torch.utils._pytree.tree_leaves(self.model.example_call())))
        if extras := self.execution.inputs[len(tensors) :]:
            require_weights(extras, list(map(as_array, self.model.weights().values())))
        return True

    def compute(self, inputs: list[Any]) -> list[Any]:
        return self.model.outputs(inputs)

    def alternatives(self, inputs: list[Any], size: float) -> Iterator[list[Any]]:
        for seed, sign in itertools.product(range(2), (1, -1)):
            with torch_choices.made_otherwise(sign * size, seed):
                outputs = self.compute(inputs)
            yield outputs

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        torch, remaining = sys.modules["torch"], iter(widened(inputs))
        graph = self.model.graph_module()
        args, kwargs = torch.utils._pytree.tree_map_only(
            torch.Tensor,
            lambda example: torch.tensor(next(remaining), device=example.device),
            self.model.example_call(),
        )
        with torch.no_grad():
            return list(map(as_array, leaves(_in_float64(graph)(*args, **kwargs))))


def _in_float64(graph: Any) -> Any:
    """Without the assertions on dtypes that torch.export writes before each cast."""
    graph = copy.deepcopy(graph).double()
    for node in list(graph.graph.nodes):
        if "assert_tensor_metadata" in str(node.target):
            graph.graph.erase_node(node)
    graph.recompile()
    return graph


class ExportedProgram(EagerTorch):
    """What TVM was given. The script may have changed the module since, or the export may be wrong."""

    name = "the exported program"
    is_what_tvm_got = True
    model_class = ExportedModel
    model: ExportedModel

    def compute(self, inputs: list[Any]) -> list[Any]:
        return self.model.outputs(inputs, as_exported=True)
