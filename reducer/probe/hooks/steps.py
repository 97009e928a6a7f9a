"""Steps: the calls that a script itself makes into TVM, and which of them made each module.

A step is reported before it runs, since it may never return. Following `input` back from the step that failed
gives all that a flattened script has to do.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from .. import events, protocol, state, versions
from ..audits import expected_errors, hazards, structure
from ..chains import Link
from ..models import tvmscript
from ..models.relax_model import RelaxModel
from ..shared import record
from . import contexts, exceptions


def update(link: Link, **fields: Any) -> None:
    link.step = dataclasses.replace(link.step, **fields)
    events.emit(protocol.Stepped(link.step))


def _next_id() -> int:
    """Counted in a file, so that the script's child processes share the numbers."""
    counter = events.open_log("steps")
    os.write(counter, b".")
    number = os.lseek(counter, 0, os.SEEK_CUR) - 1
    os.close(counter)
    return number


def new(step: record.Step, source: Link | None = None) -> Link:
    link = Link(step, source)
    if source:
        link.model, link.origin, link.doubt = source.model, source.origin, source.doubt
    expected_errors.note_step()
    context, scope = contexts.current()
    update(link, id=_next_id(), input=source and source.id, context=context, scope=scope, core=versions.member().core)
    return link


@contextlib.contextmanager
def running(link: Link) -> Iterator[None]:
    events.emit(protocol.Running(link.id))
    state.current().running.append(link)
    state.current().thread.last_module = None
    try:
        with events.nested():
            yield
    except Exception as error:
        exceptions.note(error, step=link.id)
        exceptions.record(error, fatal=False)  # the script may catch it now and print it much later
        module = state.current().thread.last_module
        if module is not None and state.watch().facts and not state.current().thread.passes:
            with events.own_work("checking the module that the failing step had"):
                hazards.report(link.id, hazards.of_what_is_left(module))
        raise
    finally:
        state.current().running.pop()
        events.emit(protocol.Running(None))


def produced(link: Link, thing: Any) -> None:
    if tvmscript.is_ir(thing):
        link.module = thing
    state.current().products.appendleft((thing, versions.functions_of(thing), link))


def forget(thing: Any) -> None:
    """It has been changed by something that we do not follow."""
    products = state.current().products
    kept = [each for each in products if each[0] is not thing]
    products.clear()
    products.extend(kept)


def producer(thing: Any) -> Link | None:
    """The step that made `thing`, unless the script has changed it since."""
    for known, functions, link in list(state.current().products):
        if known is thing:
            return link if versions.are_same(functions, versions.functions_of(thing)) else None
    return None


def source_of(module: Any) -> Link | None:
    """The step that made `module`. One of unknown origin begins a chain, as printed TVMScript."""
    link = producer(module)
    if link is not None and link.id == state.watch().cut:
        print_module(link, module)
    if link is None and tvmscript.is_ir(module):
        link = new(record.Given())
        link.model = link.origin = RelaxModel(module)
        produced(link, module)
        _inspect(link, module)
        if state.watch().validate and _is_of_tensor_expressions(module):
            structure.check_first_module(protocol.CREATE_PRIM_FUNC, link, module)
        if state.watch().observe:
            print_module(link, module)
    return link


def _is_of_tensor_expressions(module: Any) -> bool:
    bodies = [body for body, _ in state.current().tensor_expressions]
    functions = versions.functions_of(module) or [module]
    return all(any(body.same_as(getattr(each, "body", None)) for body in bodies) for each in functions)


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

    if state.watch().facts or state.watch().audit:
        with events.own_work("listing the module's operators"):
            events.emit(protocol.Operators(tuple(link.model.operators())))
    if state.watch().observe:
        events.in_fork("checking the module", report)
    elif state.watch().facts:
        with events.own_work("checking the module"):
            report()
