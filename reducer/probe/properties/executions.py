"""The runs of compiled code that the script has made, with their inputs and outputs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .arrays import is_same

if TYPE_CHECKING:
    from ..hooks.steps import Link

_KEPT = 12  # of the first runs, and again of the last: a benchmark makes thousands


@dataclass(eq=False)
class Execution:
    link: Link
    function: str
    in_place: bool  # a TIR function writes into its arguments
    timed: bool  # it ran several times over
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    aliased: set[int] = field(default_factory=set)  # arguments that are the same tensor as another
    checked: set[int] = field(default_factory=set)  # outputs that the script has compared, and found right

    def is_repeat_of(self, other: Execution) -> bool:
        """The same model and inputs. An argument that a TIR function overwrites is no input."""
        if self.link.root is not other.link.root or len(self.inputs) != len(other.inputs):
            return False
        for index, (mine, theirs) in enumerate(zip(self.inputs, other.inputs)):
            is_overwritten = self.in_place and not is_same(mine, self.outputs[index])
            if not is_overwritten and not is_same(mine, theirs):
                return False
        return True


_all: list[Execution] = []


def add(execution: Execution) -> None:
    _all.append(execution)
    if len(_all) > 2 * _KEPT:
        del _all[_KEPT]


def latest_first() -> list[Execution]:
    return _all[::-1]


def giving(array: Any) -> list[tuple[Execution, int]]:
    """Each run that gave this array, with the index of that output."""
    return [(run, i) for run in latest_first() for i, output in enumerate(run.outputs) if is_same(output, array)]


def mark_checked(sides: list[list[Any]]) -> None:
    for side in sides:
        for array in side:
            for execution, index in giving(array):
                execution.checked.add(index)
