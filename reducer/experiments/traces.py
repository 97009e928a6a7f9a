"""What TVM's Python does for the repro, and for its neighbours that pass."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from reducer.experiments import twin
from reducer.experiments.experiment import Experiment
from reducer.experiments.table import Table
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.probe.protocol import Began, Covered, Ended, Work
from strategies.changes.neighbours import SETTINGS

_MOST_NEIGHBOURS = 3


@dataclass(frozen=True)
class Trace:
    row: Experiment
    outcome: Outcome

    def works(self, *kinds: str) -> list[Work]:
        return list(dict.fromkeys(event.work for event in self.outcome.all(Began) if event.work.kind in kinds))

    def works_in(self, name: str) -> list[Work]:
        """Return all that TVM does in Python within one pass."""
        return list(dict.fromkeys(event.work for event in self.outcome.all(Began) if event.running_pass == name))

    def has_declined(self, work: Work) -> bool:
        return all(event.how == "declined" for event in self.outcome.all(Ended) if event.work == work)

    @property
    def interrupted(self) -> Work | None:
        """The innermost work that the last error came out of, or that was under way when the process died."""
        under_way: list[Work] = []
        failed = None
        for event in self.outcome.events:
            if isinstance(event, Began):
                under_way.append(event.work)
                failed = failed if event.work.kind in ("call", "pass") else None
            elif isinstance(event, Ended) and under_way:
                under_way.pop()
                failed = failed or (event.work if event.how == "failed" else None)
        return failed or next(reversed(under_way), None)

    @functools.cached_property
    def lines(self) -> frozenset[tuple[str, int]]:
        return frozenset((event.file, line) for event in self.outcome.all(Covered) for line in event.lines)


@dataclass(frozen=True)
class Traces:
    failing: Trace
    failure: Sighting  # as that run shows it
    passing: tuple[Trace, ...]  # the twin first, where there is one


def traces_of(table: Table) -> Traces | None:
    """Return the traces, or None where the failure does not show while it is traced, or cannot be."""
    return table.once("traces", lambda: _traced(table))


def _traced(table: Table) -> Traces | None:
    judge = table.case.judge
    if table.signature.kind in ("hang", "test") or judge.criterion.setting.mode != "fork":
        return None
    watch = judge.watching(Purpose.TRACE)
    neighbours = list({row.change.text: row for row in _neighbours(table)}.values())[:_MOST_NEIGHBOURS]

    def run(row: Experiment | None) -> Outcome | None:
        return judge.run(row.change.text, watch) if row else judge.reproduce(table.case.script.text, watch)

    failing, *others = table.each(run, [None, *neighbours])
    failure = failing and judge.failure(failing)
    if not failing or not failure:
        return None
    passing = [
        Trace(row, each) for row, each in zip(neighbours, others) if each and judge.criterion.verdict(each).passes
    ]
    row = table.noted("check", "Trace the lines of TVM's Python that run.", failing)
    return Traces(Trace(row, failing), failure, tuple(passing))


def _neighbours(table: Table) -> list[Experiment]:
    """The twin, and one more for each thing that can be changed to make the repro pass."""
    twins = twin.likeliest(table)
    others = [*table.curing("removal"), *(row for row in table.all() if row.kind == "variation" and row.verdict.passes)]
    others.sort(key=lambda row: (row.change.aspect not in SETTINGS, row.kind == "removal"))
    firsts = {row.change.what: row for row in reversed([*twins, *others])}
    return [row for row in (*twins, *others) if firsts[row.change.what] is row]
