"""The PyTorch module that was exported or traced."""

from __future__ import annotations

import copy
import itertools
import sys
from collections.abc import Iterator
from typing import Any

from ..models.literals import as_array, leaves
from ..models.torch_model import ExportedModel, TracedModel
from . import torch_choices
from .reference import Reference, require_weights, widened


class EagerTorch(Reference):
    name = "eager PyTorch"

    def _examples(self) -> Any:
        if isinstance(self.model, ExportedModel):
            return self.model.program.example_inputs
        return tuple(self.model.examples()), {}

    def _weights(self) -> dict[str, Any]:
        if isinstance(self.model, ExportedModel):
            return {**self.model.program.state_dict, **self.model.program.constants}
        return dict(self.model.graph.state_dict())

    def can_judge(self) -> bool:
        if not isinstance(self.model, (ExportedModel, TracedModel)):
            return False
        torch = sys.modules["torch"]
        tensors = list(filter(torch.is_tensor, torch.utils._pytree.tree_leaves(self._examples())))
        if extras := self.execution.inputs[len(tensors) :]:
            require_weights(extras, list(map(as_array, self._weights().values())))
        return True

    def compute(self, inputs: list[Any]) -> list[Any]:
        return list(self.model.outputs(inputs))

    def alternatives(self, inputs: list[Any], size: float) -> Iterator[list[Any]]:
        for seed, sign in itertools.product(range(2), (1, -1)):
            with torch_choices.made_otherwise(sign * size, seed):
                outputs = self.compute(inputs)
            yield outputs

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        torch, remaining = sys.modules["torch"], iter(widened(inputs))
        graph = self.model.program.module() if isinstance(self.model, ExportedModel) else self.model.graph
        args, kwargs = torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda example: torch.tensor(next(remaining), device=example.device), self._examples()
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

    def can_judge(self) -> bool:
        return isinstance(self.model, ExportedModel) and super().can_judge()

    def compute(self, inputs: list[Any]) -> list[Any]:
        return list(self.model.outputs(inputs, as_exported=True))
