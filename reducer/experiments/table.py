"""The table of all experiments on one result."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from reducer.experiments.experiment import Experiment
from reducer.judging.case import Case
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Verdict
from strategies.changes.change import Aspect, ScriptChange

_RUN_SIDE_BY_SIDE = ("check", "skip", "skip in the input")
Item = TypeVar("Item")
Made = TypeVar("Made")


def by_the_judge(table: Table, change: ScriptChange) -> Verdict:
    judge = table.case.judge
    watch = judge.watching(skip=change.skip) if change.skip else None
    return table.once(change, lambda: judge.verdict(change.text, watch))


@dataclass(frozen=True)
class Kind:
    # A kind with no changes gets them through `Table.tried` or `Table.noted`.
    changes: Callable[[Table], Iterable[ScriptChange]] = lambda _table: ()
    verdict: Callable[[Table, ScriptChange], Verdict] = by_the_judge
    is_enough: Callable[[Verdict], bool] | None = None  # where given, changes are tried in turn until one is


class Table:
    """Each kind is run when it is first asked for, from whichever thread, and never again."""

    def __init__(self, case: Case, text: str, signature: Sighting, kinds: Mapping[str, Kind]) -> None:
        """`text` is the case's script as it is delivered, and `signature` the failure in its words."""
        self.case, self.text, self.signature, self._kinds = case, text, signature, kinds
        self._lock = threading.Lock()
        self._made: dict[object, Future[Any]] = {}
        self._rows: dict[str, list[Experiment]] = {}

    def once(self, key: object, make: Callable[[], Made]) -> Made:
        with self._lock:
            is_first = key not in self._made
            future: Future[Made] = self._made.setdefault(key, Future())
        if is_first:
            try:
                future.set_result(make())
            except BaseException as error:  # every thread that waits gets it
                future.set_exception(error)
        return future.result()

    @property
    def inspected(self) -> Outcome | None:
        """A run of the script as it is that records its steps, and checks the module after every pass."""
        if self.signature.last_step is None:
            return None
        judge = self.case.judge
        watch = judge.watching(Purpose.INSPECT, snapshot=self.signature.running_pass)
        return self.once("inspected", lambda: judge.reproduce(self.case.script.text, watch))

    def rows(self, kind: str) -> list[Experiment]:
        return self.once(kind, lambda: self._run(kind))

    def tried(self, kind: str, change: ScriptChange) -> Experiment:
        """Run one change that the caller has chosen, and add its row to the table."""
        return self.added(self._experiment(kind, change))

    def noted(self, kind: str, words: str, outcome: Outcome) -> Experiment:
        """Add the row of a run that the caller has made itself, of the script as it is."""
        change = ScriptChange(Aspect.TEXT, "", words, self.case.script.text)
        return self.added(Experiment(kind, change, self.case.judge.criterion.verdict(outcome)))

    def added(self, row: Experiment) -> Experiment:
        with self._lock:
            self._rows.setdefault(row.kind, []).append(row)
        return row

    def _experiment(self, kind: str, change: ScriptChange) -> Experiment:
        return Experiment(kind, change, self._kinds[kind].verdict(self, change))

    def curing(self, kind: str) -> list[Experiment]:
        return [row for row in self.rows(kind) if row.verdict.passes]

    def each(self, run: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
        with ThreadPoolExecutor(self.case.judge.runner.options.jobs) as pool:
            return list(pool.map(run, items))

    def _run(self, name: str) -> list[Experiment]:
        kind, run = self._kinds[name], functools.partial(self._experiment, name)
        rows = []
        if kind.is_enough is None:
            rows = self.each(run, kind.changes(self))
        else:
            for change in kind.changes(self):
                rows.append(run(change))
                if kind.is_enough(rows[-1].verdict):
                    break
        with self._lock:
            self._rows[name] = rows
        return rows

    def all(self) -> list[Experiment]:
        """Those that have been run, in an order that does not depend on which finished first."""
        with self._lock:
            rows = {kind: list(self._rows.get(kind, ())) for kind in self._kinds}
        for kind in _RUN_SIDE_BY_SIDE:
            rows[kind].sort(key=lambda row: row.change.words)
        return list(dict.fromkeys(itertools.chain(*rows.values())))
