"""Name the running pass, and follow what each one does to the module."""

from __future__ import annotations

import sys
from typing import Any

from .. import events, protocol, state, versions
from ..audits import hazards, structure
from ..chains import Change
from ..models import tvmscript
from ..patching import Call, wrap
from ..shared import family, record
from . import contexts, exceptions, pass_sources, pipelines, printing, steps

_tracer_classes: dict[str, Any] = {}


def install(member: family.Member, core: Any) -> None:
    _tracer_classes[member.core] = sys.modules[member.instrument].pass_instrument(_PassTracer)
    wrap(core.transform.PassContext, "__init__", _new_context)
    wrap(core.transform.PassContext, "override_instruments", _override)
    wrap(core.transform.PassInfo, "__init__", pass_sources.note_owner)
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
    if not state.current().thread.is_traced and state.current().job.script:
        context = versions.tvm().transform.PassContext.current()
        if not context.instruments:
            context.override_instruments([])
            state.current().thread.is_traced = True


class _PassTracer:
    def should_run(self, _module: Any, info: Any) -> bool:
        return events.is_own_work() or str(info.name) != state.watch().skip

    def run_before_pass(self, module: Any, info: Any) -> None:
        if events.is_own_work():
            return
        name, watch = str(info.name), state.watch()
        is_followed = state.current().running and (
            watch.observe or watch.validate or state.current().running[-1].step.kind == "passes"
        )
        is_outermost = not any(each.source for each in state.current().thread.passes)
        source = pass_sources.source(info) if is_followed and is_outermost else None
        if source and watch.observe:
            events.emit(protocol.Applies(source))
            state.current().snapshots.append((source, module if watch.snapshot else None))
        if name == watch.snapshot:
            events.in_fork("printing the module before the pass", _print_snapshots)
        if name == watch.show:
            printing.show(module, None)
        begun = state.BegunPass(name, source, _as_it_is_now(module) if source else None)
        pipelines.enter(begun, info, module)
        state.current().thread.passes.append(begun)
        events.emit(protocol.InPass(name))

    def run_after_pass(self, module: Any, _info: Any) -> None:
        if (
            events.is_own_work() or not state.current().thread.passes
        ):  # the instrument may have been added while this pass ran
            return
        begun = state.current().thread.passes.pop()
        if not state.current().thread.passes:
            state.current().thread.last_module = module
        events.emit(protocol.InPass(_innermost()))
        keeps_values = pipelines.leave(begun, module)
        if begun.name == state.watch().show:
            printing.show(None, module)
        if begun.source and state.current().running:
            is_scripts_own = pass_sources.is_scripts_own(begun.source)
            _follow(Change(begun.name, begun.module, _as_it_is_now(module), is_scripts_own, keeps_values, begun.source))


def _as_it_is_now(module: Any) -> Any:
    """A pass that is written in Python may change its module in place."""
    return versions.snapshot(module) if state.watch().validate else module


def _follow(change: Change) -> None:
    link, watch = state.current().running[-1], state.watch()
    if isinstance(link.step, record.Passes):
        link.changes.append(change)
        if watch.observe:
            with events.own_work("checking the module after a pass"):
                hazards.report(link.id, hazards.of_relax(change.after))
    if state.validates(change.name):
        with events.own_work("checking the module after a pass"):
            events.emit(structure.checked(protocol.Work("pass", change.name), link, change))


def _innermost() -> str:
    return state.current().thread.passes[-1].name if state.current().thread.passes else ""


def _print_snapshots() -> None:
    held, printed = list(state.current().snapshots), []
    for start in reversed(range(len(held))):
        passes = tuple(source for source, _ in held[start:])
        printed.append(record.Snapshot(tvmscript.printed(held[start][1]), passes, *contexts.current()))
        events.emit(protocol.Snapshots(tuple(printed)))  # the printer may crash on an earlier one


def _apply(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(plain, args, kwargs)
    trace_default_context()
    if not events.is_scripts_call():
        return traced(call)
    if state.watch().builds_instead:
        versions.tvm().compile(call[1], versions.tvm().target.Target.current() or "llvm")
        raise SystemExit
    link = steps.new(record.Passes(), steps.source_of(call[1]))
    link.given = versions.snapshot(call[1])
    with steps.running(link):
        result = traced(call)
    steps.produced(link, result)
    return result


def traced(call: Call) -> Any:
    """No pass reports its end after an exception, so a caught one would leave a stale name."""
    depth = len(state.current().thread.passes)
    try:
        return call()
    except Exception as error:
        if len(state.current().thread.passes) > depth:
            # Out of a pass that is written in Python, the same error may come as a new object.
            text, inner, at = state.current().thread.failed_pass
            is_the_same = text in str(error) if text else not str(error)  # a bare `assert` has no text
            name = inner if at > depth and is_the_same else _innermost()
            state.current().thread.failed_pass = (str(error), name, depth)
            exceptions.note(error, running_pass=name)
            del state.current().thread.passes[depth:]
            events.emit(protocol.InPass(_innermost()))
        raise
