"""The table of all experiments on one result."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from reducer.experiments.experiment import Evidence, Experiment
from reducer.judging.case import Case
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from strategies.changes.change import Aspect, ScriptChange

Made = TypeVar("Made")


def by_the_judge(table: Table, change: ScriptChange) -> Verdict:
    judge = table.case.judge
    watch = judge.watching(skip=change.skip) if change.skip else None
    return table.once(change, lambda: judge.verdict(change.text, watch))


@dataclass(frozen=True)
class Kind:
    # The string names a step to ask about, and may be empty. A kind with no changes gets them through `Table.tried`.
    changes: Callable[[Table, str], Iterable[ScriptChange]] = lambda _table, _about: ()
    verdict: Callable[[Table, ScriptChange], Verdict] = by_the_judge
    is_enough: Callable[[Verdict], bool] | None = None  # where given, changes are tried in turn until one is


class Table:
    """Each kind is run when it is first asked for, from whichever thread, and never again."""

    def __init__(self, case: Case, text: str, signature: Sighting, kinds: Mapping[str, Kind]) -> None:
        """`text` is the case's script as it is delivered, and `signature` the failure in its words."""
        self.case, self.text, self.signature, self._kinds = case, text, signature, kinds
        unchanged = ScriptChange(Aspect.TEXT, "", "Run the script as it is.", case.script.text)
        self.baseline = Experiment("baseline", unchanged, Verdict(Answer.SAME))
        self._lock = threading.Lock()
        self._made: dict[object, Future[Any]] = {}
        self._rows: dict[tuple[str, str], list[Experiment]] = {}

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

    def seen(self, sentence: str) -> Evidence:
        """For what the script shows as it is."""
        return Evidence(sentence, (self.baseline,))

    def rows(self, kind: str, about: str = "") -> list[Experiment]:
        return self.once((kind, about), lambda: self._run(kind, about))

    def tried(self, kind: str, change: ScriptChange) -> Experiment:
        """Run one change that the caller has chosen, and add its row to the table."""
        row = self._experiment(kind, change)
        with self._lock:
            self._rows.setdefault((kind, ""), []).append(row)
        return row

    def _experiment(self, kind: str, change: ScriptChange) -> Experiment:
        return Experiment(kind, change, self._kinds[kind].verdict(self, change))

    def curing(self, kind: str, about: str = "") -> list[Experiment]:
        return [row for row in self.rows(kind, about) if row.verdict.passes]

    def each(self, run: Callable[[ScriptChange], Made], changes: Iterable[ScriptChange]) -> list[Made]:
        with ThreadPoolExecutor(self.case.judge.runner.options.jobs) as pool:
            return list(pool.map(run, changes))

    def _run(self, name: str, about: str) -> list[Experiment]:
        kind, run = self._kinds[name], functools.partial(self._experiment, name)
        rows = []
        if kind.is_enough is None:
            rows = self.each(run, kind.changes(self, about))
        else:
            for change in kind.changes(self, about):
                rows.append(run(change))
                if kind.is_enough(rows[-1].verdict):
                    break
        with self._lock:
            self._rows[name, about] = rows
        return rows

    def all(self) -> list[Experiment]:
        """Those that have been run, in an order that does not depend on which finished first."""
        order = list(self._kinds)
        with self._lock:
            keys = sorted(self._rows, key=lambda key: (order.index(key[0]), key[1]))
            return list(dict.fromkeys(row for key in keys for row in self._rows[key]))
