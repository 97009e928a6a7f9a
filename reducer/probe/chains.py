"""A script's steps with the live objects that they worked on: each link follows the one that made its module."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .arrays import is_same
from .shared import record


@dataclass(frozen=True)
class Change:
    """One pass that has run."""

    name: str
    before: Any
    after: Any
    is_scripts_own: bool


@dataclass(eq=False)
class Link:
    step: record.Step
    source: Link | None
    model: Any = None  # what the chain began with: a RelaxModel, ExportedModel, TracedModel or OnnxModel
    module: Any = None  # what the step made, or what it built
    changes: list[Change] = field(default_factory=list)

    @property
    def id(self) -> int:
        return self.step.id

    def chain(self) -> list[Link]:
        """From the first step to this one."""
        links = [self]
        while links[-1].source:
            links.append(links[-1].source)
        return links[::-1]

    @property
    def root(self) -> Link:
        return self.chain()[0]


@dataclass(eq=False)
class Execution:
    """A run of compiled code."""

    link: Link
    function: str
    in_place: bool  # a TIR function writes into its arguments
    timed: bool  # it ran several times over
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    aliased: set[int] = field(default_factory=set)  # arguments that are the same tensor as another
    checked: set[int] = field(default_factory=set)  # outputs that the script has compared, and found right

    @property
    def model(self) -> Any:
        """What says which values the run should give."""
        return self.link.model

    def is_repeat_of(self, other: Execution) -> bool:
        """The same model and inputs. An argument that a TIR function overwrites is no input."""
        if self.model is not other.model or len(self.inputs) != len(other.inputs):
            return False
        for index, (mine, theirs) in enumerate(zip(self.inputs, other.inputs)):
            is_overwritten = self.in_place and not is_same(mine, self.outputs[index])
            if not is_overwritten and not is_same(mine, theirs):
                return False
        return True


class Executions:
    _KEPT = 12  # of the first runs, and again of the last: a benchmark makes thousands

    def __init__(self) -> None:
        self.all: list[Execution] = []

    def add(self, execution: Execution) -> None:
        self.all.append(execution)
        if len(self.all) > 2 * self._KEPT:
            del self.all[self._KEPT]

    def giving(self, array: Any) -> list[tuple[Execution, int]]:
        """Each run that gave this array, the latest first, with the index of that output."""
        return [
            (run, i) for run in reversed(self.all) for i, output in enumerate(run.outputs) if is_same(output, array)
        ]

    def mark_checked(self, arrays: list[Any]) -> None:
        for array in arrays:
            for execution, index in self.giving(array):
                execution.checked.add(index)
