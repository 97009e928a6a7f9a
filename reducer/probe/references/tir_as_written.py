"""A PrimFunc as the script wrote it, before any schedule or pass."""

from __future__ import annotations

from typing import Any

from .. import protocol, versions
from ..models import tvmscript
from ..models.literals import as_array
from ..models.relax_model import RelaxModel
from ..shared import record
from . import interpreter
from .reference import Reference, widened


class OfPrimFunc(Reference):
    model_class = RelaxModel
    model: RelaxModel

    def can_judge(self) -> bool:
        return self.execution.in_place

    @property
    def function(self) -> Any:
        return self.model.function(self.execution.function)


class Interpreted(OfPrimFunc):
    name = protocol.INTERPRETER

    def compute(self, inputs: list[Any]) -> list[Any]:
        return interpreter.run(self.function, inputs)

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        return interpreter.run(self.function, widened(inputs), rounds=False)


class Unscheduled(OfPrimFunc):
    name = "the unscheduled function"

    def can_judge(self) -> bool:
        is_scheduled = any(isinstance(link.step, record.Primitive) for link in self.execution.link.chain())
        return super().can_judge() and is_scheduled and len(tvmscript.as_module(self.model.module).functions) == 1

    def compute(self, inputs: list[Any]) -> list[Any]:
        make = versions.resolve(versions.tensor_function())
        tensors = [make(each.copy()) if hasattr(each, "dtype") else each for each in inputs]
        versions.tvm().compile(self.function.with_attr("global_symbol", "main"), "llvm")(*tensors)
        return list(map(as_array, tensors))
