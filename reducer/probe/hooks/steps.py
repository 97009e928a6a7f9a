"""Steps: the calls that a script itself makes into TVM, and which of them made each module.

A step is reported before it runs, since it may never return. Following `input` back from the step that failed
gives all that a flattened script has to do.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import events, versions
from ..models import tvmscript
from ..models.relax_model import RelaxModel
from . import contexts, exceptions


@dataclass
class Step:
    id: int
    kind: str
    root: int  # the step that began this chain
    model: Any = None  # what the chain began with: a RelaxModel, TorchModel or OnnxModel


_ids = itertools.count()
_thread = threading.local()
# Bounded, since this keeps the objects alive.
_products: collections.deque[tuple[Any, tuple[Any, ...], Step]] = collections.deque(maxlen=256)


def active() -> bool:
    """Whether a call made now comes from the script, and not from within another step or the fork server."""
    return bool(events.job) and not getattr(_thread, "busy", False)


def observing() -> bool:
    return bool(events.job.get("observe"))


@contextlib.contextmanager
def nested() -> Iterator[None]:
    """Calls made in here are not the script's own."""
    before, _thread.busy = getattr(_thread, "busy", False), True
    try:
        yield
    finally:
        _thread.busy = before


def new(kind: str, source: Step | None = None, **fields: Any) -> Step:
    number = next(_ids)
    step = Step(number, kind, source.root if source else number, source.model if source else None)
    events.emit("step", id=number, kind=kind, input=source.id if source else None, **contexts.current(), **fields)
    return step


def add(step: Step, **fields: Any) -> None:
    events.emit("detail", id=step.id, **fields)


@contextlib.contextmanager
def running(step: Step) -> Iterator[None]:
    events.emit("running", id=step.id)
    try:
        with nested():
            yield
    except Exception as error:
        exceptions.note(error, step=step.id)
        exceptions.record(error, fatal=False)  # the script may catch it now and print it much later
        raise
    finally:
        events.emit("running", id=None)


def _functions(thing: Any) -> tuple[Any, ...]:
    return tuple(thing.functions.values()) if isinstance(thing, versions.tvm().IRModule) else ()


def produced(step: Step, thing: Any) -> None:
    _products.appendleft((thing, _functions(thing), step))


def producer(thing: Any) -> Step | None:
    """The step that made `thing`, unless the script has changed it since."""
    for known, functions, step in list(_products):
        if known is thing:
            now = _functions(thing)
            unchanged = len(now) == len(functions) and all(a.same_as(b) for a, b in zip(now, functions))
            return step if unchanged else None
    return None


def source_of(module: Any) -> Step | None:
    """The step that made `module`. One of unknown origin begins a chain, as printed TVMScript."""
    step = producer(module)
    cut = events.job.get("cut")
    if step is not None and step.id == cut:
        _print(step, module)
    if step is None and tvmscript.is_ir(module):
        step = new("module")
        step.model = RelaxModel(module)
        produced(step, module)
        with nested():
            inspect(step, module, with_types=True)
            if observing():
                _print(step, module)
    return step


def _print(step: Step, module: Any) -> None:
    events.in_fork(lambda: add(step, module=tvmscript.printed(module)))


def inspect(step: Step, module: Any, with_types: bool) -> None:
    """Report what reduction needs to know about a module that begins a chain."""

    def report() -> None:
        add(step, well_formed=versions.is_well_formed(tvmscript.as_module(module)))
        if with_types:
            events.emit("values", functions=tvmscript.variable_types(module))

    if observing():
        events.in_fork(report)
    elif events.job["facts"]:
        with events.own_work():
            report()
