"""The PyTorch module that was exported or traced."""

from __future__ import annotations

import copy
import sys
from typing import Any

from ..models.literals import as_array, leaves
from ..models.torch_model import ExportedModel, TracedModel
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

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        torch, remaining = sys.modules["torch"], iter(widened(inputs))
        graph = self.model.program.module() if isinstance(self.model, ExportedModel) else self.model.graph
        args, kwargs = torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda _: torch.tensor(next(remaining)), self._examples()
        )
        with torch.no_grad():
            return list(map(as_array, leaves(copy.deepcopy(graph).double()(*args, **kwargs))))
