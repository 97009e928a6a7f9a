"""A Relax function, one binding after another, so that no pass sees two operators together."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from .. import protocol
from ..models.relax_model import RelaxModel
from . import interpreter
from .reference import NoReferenceError, Reference


class OneAtATime(Reference):
    name = protocol.ONE_AT_A_TIME
    model_class = RelaxModel
    model: RelaxModel

    def can_judge(self) -> bool:
        return not self.execution.in_place

    def compute(self, inputs: list[Any]) -> list[Any]:
        if not getattr(self.model.function(self.execution.function), "is_pure", True):
            raise NoReferenceError("the function is not pure, so a second run need not give the same")
        return self.model.evaluate(self.execution.function, inputs)

    def hazards(self, inputs: list[Any]) -> set[str]:
        return set(kernel_hazards(self.model, self.execution.function, inputs))


class NumpyOperators(OneAtATime):
    name = protocol.NUMPY
    is_deeper = True

    def compute(self, inputs: list[Any]) -> list[Any]:
        return self.model.evaluate(self.execution.function, inputs, in_numpy=True)


def kernel_hazards(model: RelaxModel, function: str, inputs: list[Any]) -> Iterator[str]:
    """In a kernel of TVM's own making, only those that the data decide: any other is TVM's fault."""
    for kernel in model.kernels(function, inputs):
        results = [sys.modules["numpy"].zeros(each.shape, each.dtype) for each in kernel.results]
        try:
            interpreter.check(kernel.function, kernel.operands, results)
        except interpreter.UnsupportedError:
            continue
        except interpreter.HazardError as hazard:
            if kernel.is_scripts_own or str(hazard) in interpreter.DECIDED_BY_DATA:
                yield str(hazard)
