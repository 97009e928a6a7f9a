"""MetaSchedule. A trace that the search has found is played again as steps, so that a repro needs no search."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .. import events, state, versions
from ..audits import outputs
from ..chains import Executions, Link
from ..models import tuned
from ..models.tuned import Tuned
from ..patching import Call, hook, when_imported, wrap
from ..shared import record
from . import exceptions, steps

_MOST_FAILED, _MOST_BEST = 3, 20  # records that are played again
_PATIENCE = 60  # seconds for one of them


def install() -> None:
    for home in versions.META_SCHEDULE:
        when_imported(home, _install)


def _install(ms: Any) -> None:
    wrap(ms.task_scheduler.TaskScheduler, "tune", _tune)  # TVM's tuning passes come through here too
    hook(ms.tir_integration, "compile_tir", _compile)


def _tune(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    if state.current().log < 0 or events.is_own_work():
        return plain(*args, **kwargs)
    given = Call(plain, args, kwargs).arguments
    database, earlier, failed = given["database"], [], []
    with events.own_work("reading the tuning records"):
        earlier = tuned.failed(database)
    result = plain(*args, **kwargs)
    state.current().tunings += [(task, database) for task in given["tasks"]]
    is_local = type(given["runner"]).__name__ == "LocalRunner"
    with events.own_work("reading the tuning records"):
        failed = [Tuned.from_record(each) for each in tuned.failed(database) if not any(map(each.same_as, earlier))]
    for each in failed[:_MOST_FAILED]:
        events.as_the_scripts_child(functools.partial(_measure, each, is_local), _PATIENCE)
    return result


def _compile(call: Call) -> Any:
    found = call()
    if found is None:
        return found
    try:
        with events.nested():
            schedule = Tuned.from_record(tuned.best(call[0], call[1], call[2]))
        played = _play(schedule)
        link = steps.producer(played)
        if link is None or not versions.resolve(versions.structural_equal())(played.mod, found.mod):
            raise ValueError("played again, its trace gives another function")
        steps.produced(link, found)
    except Exception as error:
        events.degrade("following the tuned schedule", error)
    return found


def audit() -> None:
    """A wrong result of a model may be that of one tuned function, which then shows it with no search and no model."""
    known = state.current()
    steps_run = (link.step for run in known.executions.all for link in run.link.chain())
    is_played = any(isinstance(step, record.Schedule) and step.is_tuned for step in steps_run)
    if not known.tunings or is_played or not (known.explained or known.has_wrong_output):
        return
    best = []
    with events.own_work("reading the tuning records"):
        records = (tuned.best(database, task.mod, task.target) for task, database in known.tunings)
        best = [Tuned.from_record(each) for each in records if each is not None]
    for each in best[:_MOST_BEST]:
        events.as_the_scripts_child(functools.partial(_compare, each), _PATIENCE)


def _measure(schedule: Tuned, is_local: bool) -> None:
    """As MetaSchedule's builder and runner do, in whose processes an error only goes to a log."""
    try:
        _build_and_run(schedule, is_local)
    except Exception as error:
        exceptions.record(error, fatal=True)


def _compare(schedule: Tuned) -> None:
    state.current().executions, state.current().explained = Executions(), []
    _build_and_run(schedule, True)
    with events.own_work("comparing a tuned function with a reference"):
        outputs.report_wrong(state.current().executions.all)


def _build_and_run(schedule: Tuned, may_run: bool) -> None:
    tvm, played = versions.tvm(), _play(schedule)
    built = tvm.build(played.mod, target=schedule.target)
    if may_run and schedule.target.kind.name == "llvm":
        built(*map(versions.resolve(versions.tensor_function()), schedule.arguments()))


def _play(schedule: Tuned) -> Any:
    """Through the hooked methods, as if the script had these lines."""
    names = {"Schedule": versions.schedule_module().Schedule, "mod": schedule.module, "__name__": "trace"}
    names |= {"tvm": versions.tvm(), "T": sys.modules.get(f"tvm.script.{versions.tir().__name__.rpartition('.')[2]}")}
    exec("sch = Schedule(mod)", names)
    first = steps.producer(names["sch"])
    assert first is not None
    steps.update(first, is_tuned=True)
    links = []  # the latest after each instruction
    for line in schedule.lines():
        exec(line, names)
        links.append(steps.producer(names["sch"]))
    if state.watch().observe:
        events.in_fork("naming the rules of a tuned schedule", functools.partial(_name_rules, schedule, links))
    return names["sch"]


def _name_rules(schedule: Tuned, links: list[Link | None]) -> None:
    equal = versions.resolve(versions.structural_equal())
    tasks = [task for task, _ in state.current().tunings if equal(task.mod, schedule.module)]
    for index, rule in schedule.rules(tasks[-1] if tasks else None).items():
        link = links[index]
        if link and isinstance(link.step, record.Primitive):
            steps.update(link, made_by=rule)
