"""What a script did with TVM, in evaluated form: its steps, and the properties that they break.

A step is one call from the script into TVM. Its strings are source text, from which a flattened script is written.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Union

from .graphs import OnnxGraph, PrintedModule, TorchGraph
from .values import Value

Graph = Union[TorchGraph, OnnxGraph]


@dataclass(frozen=True)
class Step:
    kind: ClassVar[str] = ""
    id: int = 0
    input: int | None = None  # the step that made what this one works on
    context: str = ""  # the arguments of the PassContext in force
    scope: str = ""  # the target of an enclosing `with`
    core: str = "tvm"  # the package that holds PassContext and Target


@dataclass(frozen=True)
class Given(Step):
    """A module that the script wrote or built itself, as it first hands it to TVM."""

    kind = "module"


@dataclass(frozen=True)
class Import(Step):
    kind = "import"
    function: str = ""
    options: dict[str, str] = field(default_factory=dict)
    onnxruntime: bool = False  # the reference for an ONNX model


@dataclass(frozen=True)
class Passes(Step):
    kind = "passes"


@dataclass(frozen=True)
class Schedule(Step):
    kind = "schedule"
    function: str = ""
    is_tuned: bool = False  # its primitives are those of a trace that MetaSchedule has found


@dataclass(frozen=True)
class Primitive(Step):
    kind = "primitive"
    function: str = ""
    call: str | None = None  # its arguments, where they can be written
    keeps_values: bool = True  # it is known to
    made_by: str = ""  # the rule or postprocessor of MetaSchedule's


@dataclass(frozen=True)
class Reparse(Step):
    """The module is printed as TVMScript, and that text is parsed."""

    kind = "print"
    printing: str = ""  # the arguments of `script`


@dataclass(frozen=True)
class Build(Step):
    kind = "build"
    function: str = ""
    target: str = ""
    options: dict[str, str] = field(default_factory=dict)
    own_pipeline: bool = False  # it was given a Relax pipeline as an object
    pipeline: str = ""  # an expression for that, where it is one of TVM's own


@dataclass(frozen=True)
class Export(Step):
    """What was built is compiled or linked into a library."""

    kind = "export"
    arguments: str = ""


@dataclass(frozen=True)
class Load(Step):
    kind = "load"
    device: str = ""


@dataclass(frozen=True)
class Run(Step):
    kind = "run"
    function: str = ""
    wrapper: str = ""  # makes a TVM tensor
    device: str = ""  # of its arguments, unless that is the CPU
    arguments: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """How an output of TVM's differs from what it should be."""

    function: str  # the check that shows it
    tolerances: str
    nature: str  # how the two sides differ: in values, shapes, rounding and so on
    run: int | None = None  # the step that gave the wrong side, where both come from one model and one input
    other_run: int | None = None  # a step that gave the other
    output: int = 0
    digest: str = ""  # of both sides, where their origin is unknown
    reference: str = ""  # what gave the right side, in words
    disagreeing: str = ""  # another reference that sides with TVM
    witness: str = ""  # another reference that agrees with the first
    needs_special: bool = False  # the inputs hold NaN or infinity
    culprit: str = ""  # the first operator whose result is wrong, where that was asked for


@dataclass(frozen=True)
class Breach:
    """A structural property that does not hold."""

    rule: str  # "well-formed", "types" or "same structure"
    step: int  # made the module that breaks it
    guilty: str = ""  # the pass that did
    other_step: int | None = None  # made the module that should be the same
    check: str = ""  # an expression, about `{module}` and `{other}`, that is true where the property holds
    part: str = ""  # which part differs, in a word that stays the same while the module shrinks
    detail: str = ""

    @property
    def summary(self) -> str:
        if self.rule == "well-formed":
            return f"ill-formed IR after {self.guilty or 'importing'}"
        if self.rule == "types":
            return f"{self.guilty} changes the {self.part} of a result"
        return f"the module differs after {self.guilty or 'printing and parsing'}"


@dataclass(frozen=True)
class Snapshot:
    """A module in the middle of a pipeline, and the passes from there to the failure."""

    module: PrintedModule
    passes: tuple[str, ...]
    context: str
    scope: str


@dataclass(frozen=True)
class Record:
    """All the steps of one run. The other tables are by step."""

    steps: dict[int, Step] = field(default_factory=dict)
    passes: dict[int, tuple[str, ...]] = field(default_factory=dict)  # those that ran in it, with pipelines expanded
    modules: dict[int, PrintedModule] = field(default_factory=dict)  # what it made
    graphs: dict[int, Graph] = field(default_factory=dict)  # what it imported
    stored: dict[str, Value] = field(default_factory=dict)  # by variable
    snapshots: tuple[Snapshot, ...] = ()  # the latest first

    @property
    def places(self) -> dict[str, str]:
        """Where each variable of an imported graph is in the user's model."""
        return {name: place for graph in self.graphs.values() for name, place in graph.places.items()}

    @property
    def variables(self) -> dict[str, str]:
        """Which variable of an imported graph each node of the user's model has become."""
        return {node: name for graph in self.graphs.values() for node, name in graph.variables.items()}

    def is_tuned(self, last: int | None) -> bool:
        """Whether a search chose some of the steps that led to this one, and so may choose others next time."""
        return any(isinstance(step, Schedule) and step.is_tuned for step in self.chain(last))

    def chain(self, last: int | None) -> list[Step]:
        """The steps that led to this one, in order."""
        chain = []
        while last is not None and last in self.steps:
            chain.append(self.steps[last])
            last = chain[-1].input
        return chain[::-1]
