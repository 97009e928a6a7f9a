"""Name the running pass, and follow what each one does to the module."""

from __future__ import annotations

import collections
import sys
import threading
from dataclasses import dataclass
from typing import Any

from .. import events, protocol, versions
from ..models import tvmscript
from ..patching import Call, wrap
from ..properties import hazards, structure
from ..shared import family, record
from . import contexts, exceptions, pass_sources, printing, steps

_WALK_BACK = 6  # how many earlier snapshots to offer where the last one does not reproduce
_snapshots: collections.deque[tuple[str, Any]] = collections.deque(maxlen=_WALK_BACK)
_tracer_classes: dict[str, Any] = {}


@dataclass(frozen=True)
class _Begun:
    name: str
    source: str | None  # None for a pipeline, for a pass within another, and for one that cannot be written
    module: Any


class _Running(threading.local):
    def __init__(self) -> None:
        self.passes: list[_Begun] = []
        self.failed = ("", "", 0)  # the last error's text, the pass that raised it, and how deep it was caught
        self.traced = False  # each thread has its own default context


_running = _Running()


def install(member: family.Member, core: Any) -> None:
    _tracer_classes[member.core] = sys.modules[member.instrument].pass_instrument(_Tracer)
    wrap(core.transform.PassContext, "__init__", _new_context)
    wrap(core.transform.PassContext, "override_instruments", _override)
    wrap(core.transform.Pass, "__call__", _apply)


def _with_tracer(context: Any, instruments: Any) -> list[Any]:
    tracer = _tracer_classes[type(context).__module__.partition(".")[0]]
    return [*(each for each in instruments or [] if not isinstance(each, tracer)), tracer()]


def _override(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(plain, args, kwargs)
    return plain(call[0], _with_tracer(call[0], call[1]))


def _new_context(plain: Any, /, *args: Any, **kwargs: Any) -> None:
    call = Call(plain, args, kwargs)
    plain(call[0], **{**call.after(0), "instruments": _with_tracer(call[0], call.arguments.get("instruments"))})
    with events.own_work("writing the PassContext"):
        contexts.remember(call[0], call.arguments)


def trace_default_context() -> None:
    if not _running.traced and events.job.script:
        context = versions.tvm().transform.PassContext.current()
        if not context.instruments:
            context.override_instruments([])
            _running.traced = True


class _Tracer:
    def should_run(self, _module: Any, info: Any) -> bool:
        return events.is_own_work() or str(info.name) != events.job.watch.skip

    def run_before_pass(self, module: Any, info: Any) -> None:
        if events.is_own_work():
            return
        name, watch = str(info.name), events.job.watch
        is_followed = steps.current and (watch.observe or watch.validate or steps.current[-1].step.kind == "passes")
        is_outermost = not any(each.source for each in _running.passes)
        source = pass_sources.source(info) if is_followed and is_outermost else None
        if source and watch.observe:
            events.emit(protocol.Applies(source))
            _snapshots.append((source, module if watch.snapshot else None))
        if name == watch.snapshot:
            events.in_fork("printing the module before the pass", _print_snapshots)
        if name == watch.show:
            printing.show(module, None)
        _running.passes.append(_Begun(name, source, module if source else None))
        events.emit(protocol.InPass(name))

    def run_after_pass(self, module: Any, _info: Any) -> None:
        if events.is_own_work() or not _running.passes:  # the instrument may have been added while this pass ran
            return
        begun = _running.passes.pop()
        events.emit(protocol.InPass(_innermost()))
        if begun.name == events.job.watch.show:
            printing.show(None, module)
        if begun.source and steps.current:
            _follow(steps.Change(begun.name, begun.module, module, pass_sources.is_scripts_own(begun.source)))


def _follow(change: steps.Change) -> None:
    link, watch = steps.current[-1], events.job.watch
    if isinstance(link.step, record.Passes):
        link.changes.append(change)
        if watch.observe:
            with events.own_work("checking the module after a pass"):
                hazards.report(link.id, hazards.of_relax(change.after))
    if watch.validate:
        with events.own_work("checking the module after a pass"):
            events.emit(structure.summarise(change))


def _innermost() -> str:
    return _running.passes[-1].name if _running.passes else ""


def _print_snapshots() -> None:
    held, printed = list(_snapshots), []
    for start in reversed(range(len(held))):
        passes = tuple(source for source, _ in held[start:])
        printed.append(record.Snapshot(tvmscript.printed(held[start][1]), passes, *contexts.current()))
        events.emit(protocol.Snapshots(tuple(printed)))  # the printer may crash on an earlier one


def _apply(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(plain, args, kwargs)
    trace_default_context()
    if not events.is_scripts_call():
        return traced(call)
    link = steps.new(record.Passes(), steps.source_of(call[1]))
    with steps.running(link):
        result = traced(call)
    steps.produced(link, result)
    return result


def traced(call: Call) -> Any:
    """No pass reports its end after an exception, so a caught one would leave a stale name."""
    depth = len(_running.passes)
    try:
        return call()
    except Exception as error:
        if len(_running.passes) > depth:
            # Out of a pass that is written in Python, the same error may come as a new object.
            text, inner, at = _running.failed
            name = inner if at > depth and text and text in str(error) else _innermost()
            _running.failed = (str(error), name, depth)
            exceptions.note(error, running_pass=name)
            del _running.passes[depth:]
            events.emit(protocol.InPass(_innermost()))
        raise
