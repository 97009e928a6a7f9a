"""A contiguous copy of the weights. Those of a memory-mapped file are not aligned as TVM needs them."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs.repair import TORCH, ModelFailure, Repair

_COPYING = """\
for weight in (*model.state_dict.values(), *model.constants.values()):
    weight.data = weight.data.clone(memory_format=torch.contiguous_format)"""


def repairs(failure: ModelFailure) -> Iterator[Repair]:
    if failure.outline.importer == TORCH and not failure.is_in_an_operator:
        yield Repair(TORCH, "Give the importer a contiguous copy of each weight.", (_COPYING,))
