"""What the probe saw a script do, in evaluated form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from strategies.shared.graphs import OnnxGraph, PrintedModule, TorchGraph
from strategies.shared.values import Value


@dataclass(frozen=True)
class Step:
    """One call from the script into TVM. All strings but `kind` are source text."""

    id: int
    kind: str  # module, import, passes, schedule, primitive, build, load or run
    input: int | None = None  # the step that made what this one works on
    context: str = ""  # the arguments of the PassContext in force
    scope: str = ""  # the target of an enclosing `with`
    function: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    passes: tuple[str, ...] = ()  # those that ran within the step, with pipelines expanded
    module: PrintedModule | None = None  # what the step made
    graph: TorchGraph | OnnxGraph | None = None  # what it imported
    well_formed: bool = True
    onnxruntime: bool = False  # the script's reference for ONNX
    call: str | None = None  # a schedule primitive's arguments
    target: str = ""
    own_pipeline: bool = False  # the build was given a Relax pipeline as an object
    device: str = ""
    wrapper: str = ""  # makes a TVM tensor
    arguments: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Comparison:
    function: str
    tolerances: str
    nature: str  # how the two sides differ: in values, shapes, rounding and so on
    run: int | None = None  # the step that gave one side, where both come from one model and one input
    other_run: int | None = None  # the step that gave the other; None for the model's own reference
    output: int = 0
    digest: str = ""  # of both sides, where their origin is unknown


@dataclass(frozen=True)
class Snapshot:
    """A module in the middle of a pipeline, and the passes from there to the failure."""

    module: PrintedModule
    passes: tuple[str, ...]
    context: str
    scope: str


@dataclass(frozen=True)
class Record:
    steps: Mapping[int, Step] = field(default_factory=dict)
    stored: Mapping[str, Value] = field(default_factory=dict)
    snapshots: tuple[Snapshot, ...] = ()  # the latest first

    def chain(self, last: int | None) -> list[Step]:
        """The steps that led to this one, in order."""
        chain = []
        while last is not None and last in self.steps:
            chain.append(self.steps[last])
            last = chain[-1].input
        return chain[::-1]
