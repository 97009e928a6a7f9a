"""Name the running pass, and know how to build each pass again."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import sys
import threading
from typing import Any

from .. import events, versions
from ..models import tvmscript
from ..models.literals import UnwritableError, call_arguments
from ..patching import when_imported, wrap
from . import contexts, exceptions, steps

_WALK_BACK = 6  # how many earlier snapshots to offer where the last one does not reproduce

# A pass's name is not enough to rebuild it, so remember the call that made each one.
_made: collections.deque[tuple[Any, str, tuple[Any, ...], dict[str, Any]]] = collections.deque(maxlen=2000)
_snapshots: collections.deque[tuple[str, Any]] = collections.deque(maxlen=_WALK_BACK)
_tracer_class: Any = None


class _Running(threading.local):
    def __init__(self) -> None:
        self.passes: list[tuple[str, bool]] = []  # each with whether it was reported as one that can be rebuilt
        self.failed = ("", "", 0)  # the last error's text, the pass that raised it, and how deep it was caught
        self.spoilt_by = ""  # the pass since which the module has been ill-formed
        self.traced = False  # each thread has its own default context


_running = _Running()


def install(tvm: Any) -> None:
    global _tracer_class
    _tracer_class = tvm.ir.instrument.pass_instrument(_Tracer)
    wrap(tvm.transform.PassContext, "__init__", _new_context)
    wrap(tvm.transform.PassContext, "override_instruments", lambda plain, c, more: plain(c, _with_tracer(more)))
    wrap(tvm.transform.Pass, "__call__", _apply)
    for name in versions.PASS_MODULES:
        when_imported(name, _wrap_factories)


def _with_tracer(instruments: Any) -> list[Any]:
    return [*(each for each in instruments or [] if not isinstance(each, _tracer_class)), _tracer_class()]


def _new_context(plain: Any, context: Any, *args: Any, **kwargs: Any) -> None:
    bound = inspect.signature(plain).bind(context, *args, **kwargs)
    bound.arguments["instruments"] = _with_tracer(bound.arguments.get("instruments"))
    plain(*bound.args, **bound.kwargs)
    with contextlib.suppress(Exception):
        contexts.remember(context, bound.arguments)


def _wrap_factories(module: Any) -> None:
    base = versions.tvm().transform.Pass

    def remember(path: str, made: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(made, base) and steps.observing():
            _made.appendleft((made.info, path, args, kwargs))
        return made

    def call(path: str, plain: Any, /, *args: Any, **kwargs: Any) -> Any:
        return remember(path, plain(*args, **kwargs), args, kwargs)

    def construct(path: str, plain: Any, made: Any, /, *args: Any, **kwargs: Any) -> None:
        plain(made, *args, **kwargs)
        remember(path, made, args, kwargs)

    for name, member in list(vars(module).items()):
        path = f"{module.__name__}.{name}"
        if name[0].isupper() and inspect.isfunction(member):
            wrap(module, name, functools.partial(call, path))
        elif inspect.isclass(member) and issubclass(member, base) and "<locals>" in member.__qualname__:
            wrap(member, "__init__", functools.partial(construct, path))


def _source(info: Any) -> str | None:
    """An expression for the pass with this info; None for a pipeline, or a pass that the script defines."""
    for known, path, args, kwargs in list(_made):
        if known.same_as(info):
            try:
                return f"{path}({call_arguments(args, kwargs)})"
            except UnwritableError:
                return None
    prefix, _, name = str(info.name).rpartition(".")
    homes = [home for home in versions.PASS_MODULES if home.startswith(f"tvm.{prefix or 'relax'}.")]
    return next((f"{home}.{name}()" for home in homes if hasattr(sys.modules.get(home), name)), None)


class _Tracer:
    def run_before_pass(self, module: Any, info: Any) -> None:
        name = str(info.name)
        outermost = steps.observing() and not any(rebuilt for _, rebuilt in _running.passes)
        source = _source(info) if outermost else None
        if source:
            events.emit("applies", source=source)
            _snapshots.append((source, module if events.job["snapshot"] else None))
        if name == events.job.get("snapshot"):
            events.in_fork(_print_snapshots)
        _running.passes.append((name, source is not None))
        events.emit("pass", name=name)

    def run_after_pass(self, module: Any, _info: Any) -> None:
        if not _running.passes:  # the instrument was added while this pass ran
            return
        name, rebuilt = _running.passes.pop()
        events.emit("pass", name=_innermost())
        if rebuilt and events.job["validate"]:
            with events.own_work():
                # Lowering passes through states that the verifier rejects; those that a later pass mends are no clue.
                _running.spoilt_by = "" if versions.is_well_formed(module) else _running.spoilt_by or name
                events.emit("ill_formed", after=_running.spoilt_by)


def _innermost() -> str:
    return _running.passes[-1][0] if _running.passes else ""


def _print_snapshots() -> None:
    events.emit("snapshots")
    held = list(_snapshots)
    for start in reversed(range(len(held))):
        module = held[start][1]
        events.emit(
            "snapshot",
            module=tvmscript.printed(module),
            passes=[source for source, _ in held[start:]],
            **contexts.current(),
        )


def _apply(plain: Any, applied: Any, module: Any) -> Any:
    if not _running.traced and events.job:
        context = versions.tvm().transform.PassContext.current()
        if not context.instruments:
            context.override_instruments([])
            _running.traced = True
    if not steps.active():
        return _traced(plain, applied, module)
    step = steps.new("passes", steps.source_of(module))
    with steps.running(step):
        result = _traced(plain, applied, module)
    steps.produced(step, result)
    return result


def _traced(plain: Any, applied: Any, module: Any) -> Any:
    depth = len(_running.passes)
    try:
        return plain(applied, module)
    except Exception as error:
        # No pass reports its end after an exception, so a caught one would leave a stale name.
        if len(_running.passes) > depth:
            # Out of a pass that is written in Python, the same error may come as a new object.
            text, inner, at = _running.failed
            name = inner if at > depth and text and text in str(error) else _innermost()
            _running.failed = (str(error), name, depth)
            exceptions.note(error, running_pass=name)
            del _running.passes[depth:]
            events.emit("pass", name=_innermost())
        raise
