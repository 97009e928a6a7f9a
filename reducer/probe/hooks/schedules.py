"""Steps that schedule TIR. Each primitive names its blocks and loops afresh, so that any one can be dropped."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import traceback
from collections.abc import Iterator
from typing import Any

from .. import events, protocol, state, versions
from ..audits import structure, trust
from ..chains import Change
from ..models.literals import Source, UnwritableError, call_arguments
from ..patching import Call, hook
from ..shared import family, record
from . import printing, steps

_QUERIES = re.compile(r"_|get|sample_|show|copy|seed|fork_seed|remove_rv|can_|same_as|is_|id_")


def install(member: family.Member, _core: Any) -> None:
    schedule = getattr(versions.schedule_module(), "Schedule", None)
    if schedule is None or not schedule.__module__.startswith(f"{member.core}."):
        return
    hook(schedule, "__init__", _create)
    for name, method in list(vars(schedule).items()):
        if inspect.isfunction(method) and not _QUERIES.match(name):
            hook(schedule, name, functools.partial(_primitive, name))
    getter = schedule.mod.fget
    schedule.mod = property(lambda self: _module(self, getter(self)))


def _is_tvms_own_call() -> bool:
    """dlight and MetaSchedule call the same methods as a script does. What they do is TVM's work, and no step."""
    callers = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None))
    caller = next(name for name in callers if not name.startswith(__name__.partition(".")[0]))
    return caller.partition(".")[0] in (versions.member().root, versions.member().core)


def _create(call: Call) -> None:
    if _is_tvms_own_call():
        call()
        return
    step = record.Schedule(function=f"{versions.schedule_module().__name__}.Schedule")
    link = steps.new(step, steps.source_of(call[1]))
    with steps.running(link):
        call()
    steps.produced(link, call[0])


def _module(schedule: Any, module: Any) -> Any:
    link = steps.producer(schedule) if events.is_scripts_call() else None
    if link is not None:
        steps.produced(link, module)
    return module


def _primitive(name: str, call: Call) -> Any:
    schedule, watch = call[0], state.watch()
    source = steps.producer(schedule)
    if source is None:
        return call()
    if _is_tvms_own_call():
        steps.forget(schedule)
        return call()
    if name == watch.skip:
        return None
    mark = _mark(schedule, call[2]) if name.endswith("compute_at") else ""
    if mark == "root":
        return call()
    if mark == "inline":
        return getattr(schedule, name.replace("_at", "_inline"))(call[1])
    if source.id == watch.cut:
        steps.print_module(source, schedule.mod)
    link = steps.new(record.Primitive(function=name), source)
    if watch.observe:
        with events.own_work(f"writing the arguments of {name}"):
            steps.update(link, call=_written(call))
    with steps.running(link):
        if watch.show == name:
            printing.show(schedule.mod, None)
        is_known = trust.is_known_primitive(name, schedule, call.arguments)
        link.given = None if is_known and not state.validates(name) else versions.snapshot(schedule.mod)
        result = call()
        if not is_known and not (name == "transform_layout" and trust.has_same_interface(link.given, schedule.mod)):
            steps.update(link, keeps_values=False)
            if not watch.trusts_primitives and not any(getattr(each.step, "is_tuned", False) for each in link.chain()):
                trust.mark_boundary(link)
                trust.restart(link, schedule.mod)
        if watch.show == name:
            printing.show(None, schedule.mod)
        if state.validates(name):
            with events.own_work("checking the module after a primitive"):
                change = Change(name, link.given, versions.snapshot(schedule.mod), False, is_known)
                events.emit(structure.checked(protocol.Work("primitive", name), link, change))
                if watch.bisect:
                    link.changes.append(change)
    steps.produced(link, schedule)
    return result


def _written(call: Call) -> str:
    """A trace names every argument, and gives those that have their default too."""
    schedule, signature = call[0], inspect.signature(call.plain)
    given = signature.bind(*call.args, **call.kwargs)
    for name, value in call.kwargs.items():
        if (
            isinstance(value, (bool, str))
            and name in signature.parameters
            and value == signature.parameters[name].default
        ):
            del given.arguments[name]
    named = {key: _argument(schedule, value) for key, value in given.kwargs.items()}
    return call_arguments(_argument(schedule, given.args[1:]), named)


def _mark(schedule: Any, loop: Any) -> str:
    """A location that MetaSchedule has sampled may be no loop, but a mark that means to stay or to inline."""
    with events.nested(), contextlib.suppress(Exception):  # the primitive will refuse this argument in its own words
        reference = schedule.get_sref(loop)
        if reference.stmt is None:
            return "inline" if reference.same_as(type(reference).inline_mark()) else "root"
    return ""


def _argument(schedule: Any, value: Any) -> Any:
    kind = type(value).__name__
    if isinstance(value, (list, tuple)):
        return (tuple if isinstance(value, tuple) else list)(_argument(schedule, item) for item in value)
    if kind.endswith("BlockRV"):
        return Source(f"sch.{versions.block_getter()}({str(schedule.get(value).name_hint)!r})")
    if kind == "LoopRV":
        return _loop(schedule.get_sref(value))
    if kind == "Var":
        return int(schedule.get(value))
    if inspect.isfunction(value):
        found = re.search(r"lambda.*(?=\)$)", str(versions.tir().IndexMap.from_func(value)))
        if found is None:
            raise UnwritableError("an index map")
        return Source(re.sub(r"T\.int64\((-?\d+)\)", r"\1", found[0]))
    return value


def _loop(reference: Any) -> Source:
    """Read from the IR itself, since the schedule's own queries would add to its trace."""
    depth, outer = 0, reference.parent
    while type(outer.stmt).__name__ == "For":
        depth, outer = depth + 1, outer.parent
    return Source(f"sch.get_loops({str(next(_blocks(reference.stmt)).name_hint)!r})[{depth}]")


def _blocks(statement: Any) -> Iterator[Any]:
    if type(statement).__name__.endswith("BlockRealize"):
        yield statement.block
        return
    bodies = [getattr(statement, name, None) for name in ("body", "then_case", "else_case")]
    for inner in (*getattr(statement, "seq", ()), *bodies):
        if inner is not None:
            yield from _blocks(inner)
