"""A contiguous copy of the weights. Those of a memory-mapped file are not aligned as TVM needs them."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs.repair import TORCH, Repair, Trouble

_COPYING = """\
for weight in (*model.state_dict.values(), *model.constants.values()):
    weight.data = weight.data.clone(memory_format=torch.contiguous_format)"""


def repairs(trouble: Trouble) -> Iterator[Repair]:
    if trouble.outline.importer == TORCH and not trouble.is_in_an_operator:
        yield Repair(TORCH, "Give the importer a contiguous copy of each weight.", (_COPYING,))
