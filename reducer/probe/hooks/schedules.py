"""Steps that schedule TIR. Each primitive names its blocks and loops afresh, so that any one can be dropped."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any

from .. import events, versions
from ..models import tvmscript
from ..models.literals import Source, UnwritableError, call_arguments
from ..patching import wrap
from . import steps

_QUERIES = re.compile(r"_|get|sample_|show|copy|seed|fork_seed|remove_rv|can_|same_as|is_|id_")


def install(_tvm: Any) -> None:
    schedule = getattr(versions.schedule_module(), "Schedule", None)
    if schedule is None:
        return
    wrap(schedule, "__init__", _create)
    for name, member in list(vars(schedule).items()):
        if inspect.isfunction(member) and not _QUERIES.match(name):
            wrap(schedule, name, functools.partial(_primitive, name))
    getter = schedule.mod.fget
    schedule.mod = property(lambda self: _module(self, getter(self)))


def _create(plain: Any, schedule: Any, mod: Any, **options: Any) -> None:
    if not steps.active():
        plain(schedule, mod, **options)
        return
    step = steps.new("schedule", steps.source_of(mod), function=f"{versions.schedule_module().__name__}.Schedule")
    with steps.running(step):
        plain(schedule, mod, **options)
    steps.produced(step, schedule)


def _module(schedule: Any, module: Any) -> Any:
    step = steps.producer(schedule) if steps.active() else None
    if step is not None:
        steps.produced(step, module)
    return module


def _primitive(name: str, plain: Any, schedule: Any, /, *args: Any, **kwargs: Any) -> Any:
    source = steps.producer(schedule) if steps.active() else None
    if source is None:
        return plain(schedule, *args, **kwargs)
    if source.id == events.job["cut"]:
        events.in_fork(lambda: steps.add(source, module=tvmscript.printed(schedule.mod)))
    step = steps.new("primitive", source, function=name)
    if steps.observing():
        with events.own_work(), steps.nested():
            named = {key: _argument(schedule, value) for key, value in kwargs.items()}
            steps.add(step, call=call_arguments(_argument(schedule, args), named))
    with steps.running(step):
        result = plain(schedule, *args, **kwargs)
    steps.produced(step, schedule)
    return result


def _argument(schedule: Any, value: Any) -> Any:
    kind = type(value).__name__
    if isinstance(value, (list, tuple)):
        return (tuple if isinstance(value, tuple) else list)(_argument(schedule, item) for item in value)
    if kind.endswith("BlockRV"):
        return Source(f"sch.{versions.block_getter()}({str(schedule.get(value).name_hint)!r})")
    if kind == "LoopRV":
        block, loop = schedule.get_child_blocks(value)[0], schedule.get_sref(value)
        depth = [schedule.get_sref(each).same_as(loop) for each in schedule.get_loops(block)].index(True)
        return Source(f"sch.get_loops({str(schedule.get(block).name_hint)!r})[{depth}]")
    if kind == "Var":
        return int(schedule.get(value))
    if inspect.isfunction(value):
        found = re.search(r"lambda.*(?=\)$)", str(versions.tir().IndexMap.from_func(value)))
        if found is None:
            raise UnwritableError("an index map")
        return Source(re.sub(r"T\.int64\((-?\d+)\)", r"\1", found[0]))
    return value
