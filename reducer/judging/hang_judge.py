"""Judge a hang without waiting out the whole time limit for every candidate.

A candidate is taken on trust once it has stood still, in the right place, for `stall` seconds. Many hangs are only
exponential, and then the search slides down to a script that is merely slow. The stall is then raised above the
time that such scripts take, and the search goes on from the last one that does exceed the limit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.running.job import Cancel

_MARGIN = 1.5  # a result that only just exceeds the limit here would finish within it on an idle or faster machine


def first_stall(timeout: float) -> float:
    return max(1.0, timeout / 15)


class HangJudge(Judge):
    _margin = _MARGIN

    def confirm(self, text: str, cancel: Cancel | None = None) -> Outcome | None:
        runs = (self.run_plainly(text, self.patience * self._margin, cancel) for _ in range(self.repeats))
        return next((plain for plain in runs if plain.timed_out), None)

    def last_sound(self, texts: Sequence[str], is_late: Callable[[], bool]) -> int:
        """From the end, since a script that finishes costs less to try than one that does not."""
        stall, self.stall = self.stall, None
        slowest, index = 0.0, len(texts) - 1
        while index >= 0 and not is_late():
            outcome = self.run(texts[index], limit=self.patience * self._margin)
            if outcome.timed_out and index < len(texts) - 1:
                break
            slowest, index = max(slowest, outcome.seconds), index - 1
        if index < 0:  # the input itself only just exceeds the limit
            self._margin = 1.0
        self.limit = self.patience * self._margin
        self.stall = stall and min(max(2 * stall, _MARGIN * slowest), self.limit)
        self._accepted.clear()
        return 0 if is_late() else max(index, 0)

    def distrust(self, text: str, by: str) -> None:
        if not self.stall or self.stall >= self.limit:
            super().distrust(text, by)
