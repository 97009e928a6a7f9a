"""What the reducer asks of the probe, and how such a job has ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

# fork: a child of the warm server. fresh: a new interpreter with our hooks. command: any program, with none.
Mode = Literal["fork", "fresh", "command"]
Reason = Literal["", "timeout", "late", "memory", "crashed"]
CANNOT_CONFINE = "tvm-reduce cannot confine this run: "
JOB = "job"  # the file among the logs that describes it
PROGRESS = "progress"  # the file in `Watch.store` that says how many of a model's nodes have been tried


@dataclass(frozen=True)
class Watch:
    """What the hooks are to do beyond naming the failure. Only a `Criterion` and a `Purpose` set the flags."""

    facts: bool = True  # report types and hazards, and check the model or module without TVM
    valid_only: bool = False  # stop at once when that check fails
    with_data: bool = False  # report the contents of small tensors
    run_hazards: bool = False  # look for hazards in the values that compiled code is run on
    observe: bool = False  # record all that flattening needs
    audit: bool = False  # when the script ends, look for a property that its steps break
    new_inputs: bool = False  # and then run its compiled code on other inputs
    searched_import: int = 0  # try each node of the script's import of this number alone, from 1, and then stop
    lacks_pass: str = ""  # the script has lost this pass, so also run what it only builds
    mend: bool = False  # hand the script our reference's values in place of TVM's
    reference: str = ""  # the one that has earned trust on the input
    blame: bool = False  # of a wrong result, find the first operator that is wrong
    cut: int | None = None  # also print the module that this step made
    store: str = ""  # a folder in which to save the real value of every variable...
    store_at: int | None = None  # ...of the run at this step
    snapshot: str = ""  # print the modules just before the pass of this name
    validate: str = ""  # check the output of the steps of this name, or of EVERY step
    bisect: bool = False  # of a wrong result, find the first pass, primitive or kernel that changes the values
    correct: tuple[str, ...] = ()  # the frontend computes each node of these operators that breaks a check...
    compares_nodes: bool = False  # ...among which is that the node has the frontend's values
    show: str = ""  # print the module before and after the pass or primitive of this name
    skip: str = ""  # leave out the pass or primitive of this name, or have the frontend compute this operator
    locate: bool = False  # report which lines of TVM's Python run
    builds_instead: bool = False  # where the script first applies a pass, build that module as TVM would, and stop
    records_calls: bool = False  # report each call of the script's into TVM, and no steps
    is_loose: bool = False  # of a check that we cannot judge, only it and the plain values that it compares must stay
    trusts_primitives: bool = False  # a search has chosen them, so all of them are meant to keep values
    seed: bool = False
    tvm_backtrace: bool = False  # let TVM's own, slow crash handler print too


@dataclass(frozen=True)
class Confinement:
    """What a run may change besides its scratch folder."""

    overlay: bool  # by mounts; otherwise by Landlock, and by redirecting Python's file calls
    writable: tuple[str, ...] = ()
    underlays: tuple[tuple[str, str], ...] = ()  # a real folder, and the stand-in through which it shows
    vets_calls: bool = False  # nothing confines native code; see confinement/calls.py
    only_calls: tuple[str, ...] | None = None  # those that the input made. None in a run of the input itself


@dataclass(frozen=True)
class Job:
    mode: Mode
    scratch: str
    logs: str
    cwd: str
    script: str
    arguments: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    confinement: Confinement | None = None
    memory: int | None = None
    timeout: float | None = None
    stall: float | None = None  # a limit on the time without any pass starting or ending
    deadline: float | None = None  # on the monotonic clock, which all processes share
    command: tuple[str, ...] = ()
    watch: Watch = field(default_factory=Watch)


@dataclass(frozen=True)
class Started:
    pid: int


@dataclass(frozen=True)
class Ending:
    code: int  # negative for a signal
    ending: Reason  # why we ended it; "crashed" in a handler that then hung
    output: str
    seconds: float
    peak_bytes: int = 0
