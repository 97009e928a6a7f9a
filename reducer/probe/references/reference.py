"""What every reference is."""

from __future__ import annotations

import abc
from collections.abc import Iterator
from typing import Any, ClassVar

from .. import arrays
from ..chains import Execution
from ..model import Model


class NoReferenceError(Exception):
    """Nothing here can tell what the run should have given."""


class Reference(abc.ABC):
    """Computes the outputs of one run. Any error of `compute` means that it cannot."""

    name: ClassVar[str]  # as a report says it
    model_class: ClassVar[type[Model]]  # the kind of model that it is for; a subclass annotates `model` with the same
    # Most references for a module take TVM's definition of each operator on trust. A deeper one does not, but is
    # written here, so it counts only where the script's own expected value agrees with it.
    is_deeper: ClassVar[bool] = False
    needs_witness: ClassVar[bool] = False  # it is one reading of a standard, and not the model itself
    is_what_tvm_got: ClassVar[bool] = False  # so TVM is right if it agrees with this, whatever any other says

    def __init__(self, execution: Execution) -> None:
        self.execution, self.model = execution, execution.model

    def can_judge(self) -> bool:
        """Return whether it can compute this run. It is asked only about a model of its `model_class`."""
        return True

    @abc.abstractmethod
    def compute(self, inputs: list[Any]) -> list[Any]: ...

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        raise NoReferenceError("it has no float64 form")

    def alternatives(self, inputs: list[Any], size: float) -> Iterator[list[Any]]:
        """Outputs that are just as right, where the model leaves a choice. `size` is that of a rounding error."""
        yield from ()

    def hazards(self, inputs: list[Any]) -> set[str]:
        """What leaves the answer undefined, though `compute` gives one."""
        return set()


def require_weights(extras: list[Any], weights: list[Any]) -> None:
    """Arguments beyond the model's own inputs are its weights, but a script may have made up others."""
    for extra in extras:
        if not any(extra.shape == weight.shape and arrays.is_same(extra, weight) for weight in weights):
            raise NoReferenceError("the run was given other weights than the model's")


def widened(inputs: list[Any]) -> list[Any]:
    return arrays.with_each(inputs, lambda each: arrays.wide(each) if arrays.is_floating(each) else each)
