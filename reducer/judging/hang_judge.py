"""Judge a hang without waiting out the whole time limit for every candidate.

A candidate is taken on trust once it has stood still, in the right place, for `stall` seconds. Many hangs are only
exponential, and then the search slides down to a script that is merely slow. The stall is then raised above the
time that such scripts take, and the search goes on from the last one that does exceed the limit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.search.cancel import Cancel

_MARGIN = 1.5  # a result that only just exceeds the limit here would finish within it on an idle or faster machine


def first_stall(timeout: float) -> float:
    return max(1.0, timeout / 15)


@dataclass(frozen=True)
class HangJudge(Judge):
    margin: float = _MARGIN

    def _limit(self, earlier_timeouts: int) -> float:
        return self.patience * self.margin

    def confirm(self, text: str, cancel: Cancel | None = None) -> Outcome | None:
        """The time that the imports take, which on a busy machine is long, is no part of the hang."""
        limit = self.patience * self.margin + self.runner.interpreter.startup_seconds()
        runs = (self.run_plainly(text, limit, cancel) for _ in range(self.criterion.repeats))
        return next((plain for plain in runs if plain.timed_out), None)

    def go_back(self, steps: Sequence[tuple[str, str]], is_late: Callable[[], bool]) -> tuple[int, Judge]:
        """From the end, since a script that finishes costs less to try than one that does not."""
        stall, patient = self.criterion.stall, self.under(replace(self.criterion, stall=None))
        slowest, index = 0.0, len(steps) - 1
        while index >= 0 and not is_late():
            outcome = patient.run(steps[index][0], limit=self._limit(0))
            if outcome.timed_out and index < len(steps) - 1:
                break
            slowest, index = max(slowest, outcome.seconds), index - 1
        margin = 1.0 if index < 0 else self.margin  # the input itself only just exceeds the limit
        limit = self.patience * margin
        longer = stall and min(max(2 * stall, _MARGIN * slowest), limit)
        judge = self.under(replace(self.criterion, stall=longer), margin=margin)
        good = 0 if is_late() else max(index, 0)
        return good, judge if longer and longer < limit else judge.distrusting(*steps[good + 1])
