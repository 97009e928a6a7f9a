"""A script's steps with the live objects that they worked on: each link follows the one that made its module."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .arrays import is_same, tensors_in
from .model import UNKNOWN, Model
from .shared import record

_MOST_BYTES = 256 << 20
_LEAST_KEPT = 4
_RECENT = 24  # runs among which a check that passes is looked for; one that is not found is only checked again


@dataclass(frozen=True)
class Change:
    """One pass that has run."""

    name: str
    before: Any
    after: Any
    is_scripts_own: bool
    keeps_values: bool  # it is known to
    source: str = ""  # an expression for the pass


@dataclass
class Boundary:
    """A step that is not known to keep values, at which one reference ends and the next begins."""

    origin: Model  # the one before it
    only_changes_interface: bool  # it is known to keep values, for arguments that are packed, bound or prepared


@dataclass(eq=False)
class Link:
    step: record.Step
    source: Link | None
    model: Model = UNKNOWN  # what the chain began with
    module: Any = None  # what the step made, or what it built
    changes: list[Change] = field(default_factory=list)
    origin: Model = UNKNOWN  # `model`, or the module that the last step made which is not known to keep values
    doubt: str = ""  # why not even that says what a run should give
    on_run: Callable[[list[Any]], None] | None = None  # of an import: it waits for the inputs of the first run
    given: Any = None  # the module as the step got it, where it may be a boundary
    bound: dict[str, Any] = field(default_factory=dict)  # the values that its passes were handed for parameters
    boundary: Boundary | None = None
    awaits_pipeline: bool = False  # a build whose next pass is the pipeline that it was given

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
    doubt: str = ""  # why a reference would not see what TVM saw
    numbers: set[int] = field(default_factory=set)  # outputs that are Python's numbers, and no tensors
    witnesses: dict[int, Any] = field(default_factory=dict)  # by output, the script's own value that it has passed with

    @property
    def model(self) -> Model:
        """Return the model that says which values the run should give."""
        return self.link.origin

    @property
    def is_on_a_gpu(self) -> bool:
        return any(getattr(link.step, "device", "") not in ("", "tvm.cpu()") for link in self.link.chain())

    def is_repeat_of(self, other: Execution) -> bool:
        """The same model and inputs. An argument that a TIR function overwrites is no input."""
        if self.model is not other.model or len(self.inputs) != len(other.inputs):
            return False
        for index, (mine, theirs) in enumerate(zip(self.inputs, other.inputs)):
            is_overwritten = self.in_place and not is_same(mine, self.outputs[index])
            if not is_overwritten and not is_same(mine, theirs):
                return False
        return True

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in tensors_in([*self.inputs, *self.outputs]))


class Executions:
    """As many as fit in `_MOST_BYTES`: the first runs and the latest. A benchmark makes thousands."""

    def __init__(self) -> None:
        self.all: list[Execution] = []
        self.dropped = 0  # outputs that nobody had compared
        self._size = 0

    def add(self, execution: Execution) -> None:
        if len(self.all) > 1 and all(_is_rerun(execution, earlier) for earlier in self.all[-2:]):
            return
        self.all.append(execution)
        self._size += execution.size
        while self._size > _MOST_BYTES and len(self.all) > _LEAST_KEPT:
            gone = self.all.pop(len(self.all) // 2)
            self._size -= gone.size
            self.dropped += len(gone.outputs) - len(gone.witnesses)

    def giving(self, array: Any) -> list[tuple[Execution, int]]:
        """Each run that gave this array, the latest first, with the index of that output."""
        return [
            (run, i) for run in reversed(self.all) for i, output in enumerate(run.outputs) if is_same(output, array)
        ]

    def note_agreement(self, first: Any, second: Any) -> None:
        """The script has found two arrays alike. Two outputs of TVM's that agree say nothing of what is right."""
        recent = [(run, index, output) for run in self.all[-_RECENT:] for index, output in enumerate(run.outputs)]
        giving = [[(run, index) for run, index, output in recent if is_same(output, each)] for each in (first, second)]
        for mine, theirs, other in ((*giving, second), (*giving[::-1], first)):
            for run, index in mine:
                if first is not second and all(each is run for each, _ in theirs):
                    run.witnesses[index] = other.copy()


def _is_rerun(later: Execution, earlier: Execution) -> bool:
    is_same_code = (later.link.source, later.function) == (earlier.link.source, earlier.function)
    return is_same_code and is_same([later.inputs, later.outputs], [earlier.inputs, earlier.outputs])
