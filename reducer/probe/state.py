"""All that the probe knows of one run. Starting a job starts from nothing, whatever the fork server has done."""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import jobs, protocol
from .chains import Execution, Executions, Link
from .shared import record


def _latest(count: int) -> Callable[[], deque[Any]]:
    """Bounded, since each entry keeps the script's objects alive."""
    return functools.partial(deque, maxlen=count)


@dataclass
class BegunPass:
    name: str
    source: str | None  # None for a pipeline, for a pass within another, and for one that cannot be written
    module: Any
    keeps_values: bool = True  # it is known to, or lies within a step that is
    # Of any other, which may be a mere pipeline:
    functions: tuple[Any, ...] = ()  # of the module as it came, or as the last pass within this one left it
    only_changes_interface: bool = False  # it, or a pass that it lies within, is known to
    has_edited: bool = False  # between the passes within it
    restart: Any = None  # the module after the last pass within it that is not known to keep values


@dataclass
class Caught:
    """An error that the script has made ready for."""

    message: str
    is_demanded: bool  # by `pytest.raises` or the like, whatever the script does next
    has_gone_on: bool  # the script needs no further step to show that this error is not its result


class ThreadState(threading.local):
    def __init__(self) -> None:
        self.is_nested = False  # within a step, or within work of ours
        self.is_own_work = False
        self.passes: list[BegunPass] = []
        self.failed_pass = ("", "", 0)  # the last error's text, the pass that raised it, and how deep it was caught
        self.last_module: Any = None  # what the running step's last outermost pass gave
        self.is_traced = False  # each thread has its own default PassContext


@dataclass
class ProbeState:
    job: jobs.Job
    log: int = -1  # the descriptor of the event log; the fork server has none
    thread: ThreadState = field(default_factory=ThreadState)
    running: list[Link] = field(default_factory=list)  # the step that is running
    executions: Executions = field(default_factory=Executions)
    # Where each of the script's objects came from, the latest first:
    products: deque[tuple[Any, tuple[Any, ...], Link]] = field(
        default_factory=_latest(256)
    )  # with the functions that a module then had
    contexts: deque[tuple[Any, dict[str, str]]] = field(default_factory=_latest(64))  # with their arguments
    passes: deque[tuple[Any, str, tuple[Any, ...], dict[str, Any]]] = field(
        default_factory=_latest(2000)
    )  # by info: the call that made each
    pipelines: deque[tuple[Any, str]] = field(default_factory=_latest(16))  # TVM's own, each with its source
    own_passes: deque[Any] = field(default_factory=_latest(2000))  # the info of each that is not TVM's
    traced: deque[tuple[Any, Any]] = field(
        default_factory=_latest(8)
    )  # a torch graph, and the module that it came from
    texts: deque[tuple[str, Any, str]] = field(default_factory=_latest(8))  # with the module that was printed, and how
    tensor_expressions: deque[tuple[Any, list[Any]]] = field(
        default_factory=_latest(16)
    )  # by the body of the PrimFunc made of them
    libraries: dict[str, Link] = field(default_factory=dict)  # by the file that each was exported to
    bound: dict[tuple[int, str], tuple[str, tuple[Any, ...]]] = field(default_factory=dict)  # a VM's saved arguments
    snapshots: deque[tuple[str, Any]] = field(
        default_factory=_latest(6)
    )  # the last passes, each with the module that it was given
    tunings: list[tuple[Any, Any]] = field(default_factory=list)  # each task of MetaSchedule's, with its database
    converting: list[protocol.Work] = field(default_factory=list)  # the converters that are running, outermost first
    imports: int = 0
    # What has been found out:
    expectations: dict[tuple[Execution, bool], Any] = field(
        default_factory=dict
    )  # by run, and whether it is the deeper one
    explained: list[record.Comparison] = field(default_factory=list)  # the script's own that we have traced to a run
    failed_comparison: record.Comparison | None = None  # of a check such as `np.allclose`, which does not raise
    has_wrong_output: bool = False  # that the script has not compared
    acquitted: bool = False  # of the comparison that is being explained
    caught: list[Caught] = field(default_factory=list)
    evaluated: list[Any] = field(default_factory=list)  # what the script got from ONNX's evaluator
    device_fault: tuple[int, type] | None = None  # the first run whose kernel failed, and the kind of its error
    exceptions_recorded: int = 0


_current = ProbeState(jobs.Job("fork", "", "", "", "", watch=jobs.Watch(facts=False)))


def current() -> ProbeState:
    return _current


def start(job: jobs.Job) -> None:
    global _current
    _current = ProbeState(job)


def watch() -> jobs.Watch:
    return _current.job.watch


def validates(name: str) -> bool:
    """Return whether the output of a step of this name is to be checked."""
    return watch().validate in (protocol.EVERY, name)
