"""A Relax function, one binding after another, so that no pass sees two operators together."""

from __future__ import annotations

from typing import Any

from .. import protocol
from ..models.relax_model import RelaxModel
from .reference import Reference


class OneAtATime(Reference):
    name = protocol.ONE_AT_A_TIME

    def can_judge(self) -> bool:
        return isinstance(self.model, RelaxModel) and not self.execution.in_place

    def compute(self, inputs: list[Any]) -> list[Any]:
        return list(self.model.evaluate(self.execution.function, inputs))


class NumpyOperators(OneAtATime):
    name = protocol.NUMPY
    is_deeper = True

    def compute(self, inputs: list[Any]) -> list[Any]:
        return list(self.model.evaluate(self.execution.function, inputs, in_numpy=True))
