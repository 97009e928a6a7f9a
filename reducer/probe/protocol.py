"""The events that the probe reports of a run, and the words that it shares with the reducer."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Literal

from . import jobs
from .shared import graphs, record, values
from .wire import Wire

Broken = Literal["", "type", "shape", "size", "well-formed", "values"]  # which check a step fails
CRASH_MARK = "\n-- fatal signal --\n"  # what follows on stderr is crash output, not the script's prints
# Some of the references.
INTERPRETER = "an interpreter of the TIR as written"
ONE_AT_A_TIME = "one operator at a time"
NUMPY, TENSOR_EXPRESSIONS = "NumPy's operators", "an interpreter of the tensor expressions"
UNFIT_BLOCK = "a block whose loops do not fit its domain"  # a hazard only where values are compared
CANNOT_RUN = "a model that its reference cannot run"
UNKNOWN_TYPE = "an unknown shape or dtype from"  # a kind of hazard, which names an operator
CREATE_PRIM_FUNC = "create_prim_func"
EVERY = "*"  # in the place of the name of a step
TENSORS = "repro_tensors"  # the folder from which a script loads its attachments


class Event:
    """Something that a running script reports. Each is logged with the id of its process."""


@dataclass(frozen=True)
class Stepped(Event):
    """A step is about to run, or more has become known about it."""

    step: record.Step


@dataclass(frozen=True)
class Running(Event):
    step: int | None


@dataclass(frozen=True)
class InPass(Event):
    name: str


@dataclass(frozen=True)
class Applies(Event):
    source: str  # an expression for a pass that the running step applies


@dataclass(frozen=True)
class Shown(Event):
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Printed(Event):
    step: int
    module: graphs.PrintedModule


@dataclass(frozen=True)
class Written(Event):
    step: int
    graph: record.Graph


@dataclass(frozen=True)
class Snapshots(Event):
    snapshots: tuple[record.Snapshot, ...]


@dataclass(frozen=True)
class Operators(Event):
    """Of the model or module that begins a chain, in order."""

    names: tuple[str, ...]
    traits: tuple[str, ...] = ()  # as `Model.traits` gives them


@dataclass(frozen=True, order=True)
class Hazard:
    """Something that can make TVM fail with no bug in it."""

    kind: str
    operator: str = ""  # where it is, so that one in the input excuses no other
    only_for_some_inputs: bool = False  # it lies behind a condition on data

    def __str__(self) -> str:
        return f"{self.kind} {self.operator}".rstrip() + (" for some inputs" if self.only_for_some_inputs else "")


@dataclass(frozen=True)
class Hazards(Event):
    step: int | None  # None for a model that is about to be imported
    found: tuple[Hazard, ...]


@dataclass(frozen=True)
class Values(Event):
    functions: dict[str, dict[str, values.Value]]


@dataclass(frozen=True)
class Stored(Event):
    name: str
    value: values.Value


@dataclass(frozen=True)
class Seen(Event):
    expressions: dict[str, str]


@dataclass(frozen=True)
class Expected(Event):
    """What our reference gave for the `...` of a check."""

    value: values.Value


@dataclass(frozen=True)
class Invalid(Event):
    reason: str


@dataclass(frozen=True)
class Check:
    """A check of the script's own that failed, with all that it names."""

    statements: tuple[str, ...]
    digest: str  # of the values that it looked at
    values: tuple[str, ...] = ()  # the plain ones among those, as source
    asks_tvm: bool = False  # some of them come from TVM
    is_about_presence: bool = False  # it demands that a text does not hold something


@dataclass(frozen=True)
class Raised(Event):
    type: str
    message: str
    shown: str  # as a traceback would end
    frames: tuple[tuple[str, int, str], ...]  # file, line and function, innermost first
    fatal: bool
    step: int | None = None
    running_pass: str = ""
    operator: str = ""  # the one that an importer was converting
    check: Check | None = None
    comparison: record.Comparison | None = None
    earlier: tuple[str, ...] = ()  # the errors that TVM was handling when this one arose, the first one first
    is_tvms_words: bool = True  # TVM raised it, and no library that TVM had called


@dataclass(frozen=True)
class Work:
    """One piece of what TVM does: for one operator, function, pass or call of the script's, or a whole stage."""

    kind: Literal["converter", "legalization", "rule", "primitive", "pass", "call", "stage"]
    name: str


@dataclass(frozen=True)
class Converting(Event):
    """An importer is about to convert one node."""

    operator: str
    node: str  # its name in the user's model


@dataclass(frozen=True)
class Checked(Event):
    """The output of one piece of work has been checked."""

    work: Work
    step: int | None  # the script's call that it belongs to
    broken: Broken = ""
    finding: str = ""  # a sentence that says how it is broken
    changed: bool = True
    well_formed: bool = True
    # The operators of Relax that are left, each with whether the shapes of its operands are known.
    operators: dict[str, bool] = field(default_factory=dict)
    node: str = ""  # of a converter, as in `Converting`


@dataclass(frozen=True)
class Began(Event):
    work: Work
    running_pass: str = ""


@dataclass(frozen=True)
class Ended(Event):
    work: Work
    how: Literal["done", "declined", "failed"]


@dataclass(frozen=True)
class Covered(Event):
    """Lines of one function that a piece of work has run for the first time."""

    work: Work
    file: str
    lines: tuple[int, ...]
    depth: int  # calls from the function with which the work began


@dataclass(frozen=True)
class Called(Event):
    """The script has called TVM."""

    digest: str


@dataclass(frozen=True)
class Decomposed(Event):
    """The importer has decomposed the model into these operators."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Mend:
    """One fault of TVM's in the nodes of a model, and the means that gets them right."""

    operator: str
    finding: str  # a sentence that says what goes wrong
    words: str  # a sentence that says what is done about it; empty where nothing helps
    library: str = ""  # the one in which the operator then runs, if that is not TVM
    nodes: int = 0
    place: str = ""  # of the first, in the user's model
    cut: str = ""  # the file in `Watch.store` that holds the first as a model of its own


@dataclass(frozen=True)
class Mended(Event):
    """Each node of one import has been tried alone."""

    block: str  # the source of a function that wraps the importer
    mends: tuple[Mend, ...]
    stuck: str = ""  # why the search did not reach the last node
    lines: tuple[int, ...] = ()  # of the script, on the way to the import
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)  # given for an ONNX model's dynamic inputs


@dataclass(frozen=True)
class Mismatched(Event):
    comparison: record.Comparison


@dataclass(frozen=True)
class Breached(Event):
    breach: record.Breach


@dataclass(frozen=True)
class Acquitted(Event):
    """A failed comparison is no fault of TVM's."""

    reason: str


@dataclass(frozen=True)
class Unchecked(Event):
    """An output that we could not judge."""

    what: str
    why: str


@dataclass(frozen=True)
class DeviceFault(Unchecked):
    """The results of a run that the device reported a fault in."""


@dataclass(frozen=True)
class Tally(Event):
    """Of the outputs of all runs, how many the script or we found right, and how many nobody could judge."""

    compared: int
    unchecked: int


@dataclass(frozen=True)
class Retried(Event):
    """The script's compiled code has been run on other inputs than its own."""

    right: tuple[int, ...] = ()  # the builds of which each function could be judged on some of them, and was right
    refused: tuple[int, ...] = ()  # the inputs for which it refuses a value that the model takes
    is_static: bool = False  # it refuses a size that the model takes
    fault: str = ""  # what was wrong


@dataclass(frozen=True)
class Switchable(Event):
    """An option of TVM's turns the pass that the script lacks on or off."""


@dataclass(frozen=True)
class Foreseen(Event):
    """The script expected the error with this message, and went on."""

    message: str


@dataclass(frozen=True)
class Crashed(Event):
    """A process that the script started is about to die of a signal."""

    signal: int


@dataclass(frozen=True)
class Finished(Event):
    """The script's own code has ended. What follows is our audit, and the interpreter's shutdown."""

    code: int


@dataclass(frozen=True)
class InHook(Event):
    inside: bool


@dataclass(frozen=True)
class Degraded(Event):
    what: str
    why: str


@dataclass(frozen=True)
class Loaded(Event):
    path: str  # the folder that TVM was imported from
    stamp: str = ""  # changes when that is rebuilt or edited
    libraries: tuple[str, ...] = ()  # the compiled parts of it that are loaded


@dataclass(frozen=True)
class Importing(Event):
    """In a fork, a part of a library that the server has not loaded; in a fresh process, any library."""

    name: str
    is_done: bool = False


@dataclass(frozen=True)
class Spawned(Event):
    """The script started another program."""


@dataclass(frozen=True)
class Opened(Event):
    path: str  # of a file around the script, as it is outside the scratch folder


@dataclass(frozen=True)
class ReadStdin(Event):
    """The script has read its standard input, which is empty in every run."""


@dataclass(frozen=True)
class Tested(Event):
    """A session of pytest's has ended."""

    status: int  # its exit code
    passed: int
    failed: tuple[str, ...]  # the node ids
    skipped: tuple[str, ...]  # the reason for each
    deselected: int


WIRE = Wire(sys.modules[__name__], jobs, graphs, record, values)
