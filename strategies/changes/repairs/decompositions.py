"""PyTorch's own definition of the operator in others."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs.repair import TORCH, ModelFailure, Repair, short


def repairs(failure: ModelFailure) -> Iterator[Repair]:
    for operation in failure.operations(TORCH):
        if operation.has_definition:
            own = f"torch._decomp.decomposition_table[torch.ops.{operation.name}]"
            words = f"Replace `{short(operation)}` by PyTorch's decomposition of it."
            yield Repair(TORCH, words, decomposition=(operation.name, own))
