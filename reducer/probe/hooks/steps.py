"""Steps: the calls that a script itself makes into TVM, and which of them made each module.

A step is reported before it runs, since it may never return. Following `input` back from the step that failed
gives all that a flattened script has to do.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import events, protocol, versions
from ..models import tvmscript
from ..models.relax_model import RelaxModel
from ..properties import hazards
from ..shared import record
from . import contexts, exceptions


@dataclass(frozen=True)
class Change:
    """One pass that has run."""

    name: str
    before: Any
    after: Any
    is_scripts_own: bool


@dataclass(eq=False)
class Link:
    """A step, with the live objects that it worked on."""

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

    def update(self, **fields: Any) -> None:
        self.step = dataclasses.replace(self.step, **fields)
        events.emit(protocol.Stepped(self.step))


# Bounded, since this keeps the objects alive.
_products: collections.deque[tuple[Any, tuple[Any, ...], Link]] = collections.deque(maxlen=256)
current: list[Link] = []  # the step that is running


def _next_id() -> int:
    """Counted in a file, so that the script's child processes share the numbers."""
    counter = events.open_log("steps")
    os.write(counter, b".")
    number = os.lseek(counter, 0, os.SEEK_CUR) - 1
    os.close(counter)
    return number


def new(step: record.Step, source: Link | None = None) -> Link:
    link = Link(step, source, source.model if source else None)
    context, scope = contexts.current()
    link.update(id=_next_id(), input=source and source.id, context=context, scope=scope, core=versions.member().core)
    return link


@contextlib.contextmanager
def running(link: Link) -> Iterator[None]:
    events.emit(protocol.Running(link.id))
    current.append(link)
    try:
        with events.nested():
            yield
    except Exception as error:
        exceptions.note(error, step=link.id)
        exceptions.record(error, fatal=False)  # the script may catch it now and print it much later
        raise
    finally:
        current.pop()
        events.emit(protocol.Running(None))


def _functions(thing: Any) -> tuple[Any, ...]:
    return tuple(thing.functions.values()) if isinstance(thing, versions.tvm().IRModule) else ()


def produced(link: Link, thing: Any) -> None:
    if tvmscript.is_ir(thing):
        link.module = thing
    _products.appendleft((thing, _functions(thing), link))


def producer(thing: Any) -> Link | None:
    """The step that made `thing`, unless the script has changed it since."""
    for known, functions, link in list(_products):
        if known is thing:
            now = _functions(thing)
            unchanged = len(now) == len(functions) and all(a.same_as(b) for a, b in zip(now, functions))
            return link if unchanged else None
    return None


def latest_modules() -> list[Link]:
    return [link for thing, _, link in list(_products) if tvmscript.is_ir(thing)]


def source_of(module: Any) -> Link | None:
    """The step that made `module`. One of unknown origin begins a chain, as printed TVMScript."""
    link = producer(module)
    if link is not None and link.id == events.job.watch.cut:
        print_module(link, module)
    if link is None and tvmscript.is_ir(module):
        link = new(record.Given())
        link.model = RelaxModel(module)
        produced(link, module)
        _inspect(link, module)
        if events.job.watch.observe:
            print_module(link, module)
    return link


def print_module(link: Link, module: Any) -> None:
    events.in_fork("printing the module", lambda: events.emit(protocol.Printed(link.id, tvmscript.printed(module))))


def _inspect(link: Link, given: Any) -> None:
    """Report what reduction needs to know about a module that begins a chain."""

    def report() -> None:
        module = tvmscript.as_module(given)
        if not versions.is_well_formed(module):
            events.emit(protocol.Invalid("the module is not well-formed"))
        hazards.report(link.id, hazards.of_module(module))
        if versions.relax():
            events.report_values(tvmscript.variable_types(module))

    if events.job.watch.facts or events.job.watch.audit:
        with events.own_work("listing the module's operators"):
            events.emit(protocol.Operators(tuple(link.model.operators())))
    if events.job.watch.observe:
        events.in_fork("checking the module", report)
    elif events.job.watch.facts:
        with events.own_work("checking the module"):
            report()
