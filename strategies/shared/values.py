"""A variable of a model or a module, as the probe saw it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

Size = Union[int, str]  # a string is a symbolic dimension


@dataclass(frozen=True)
class Value:
    """A variable's type and, where known, its content."""

    shape: tuple[Size, ...] | None = None  # None for all but a tensor of known shape
    dtype: str = ""
    text: str = ""  # for those others: a Relax type, or a Python literal
    data: tuple[float, ...] | None = None  # the elements of a small tensor, flattened
    stored: str = ""  # the attachment that holds the real tensor
    dynamic: tuple[int, ...] = ()  # axes that torch.export treats as symbolic

    @property
    def is_tensor(self) -> bool:
        return self.shape is not None
