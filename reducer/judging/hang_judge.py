"""Judge a hang without waiting out the whole time limit for every candidate.

A candidate is taken on trust once it has stood still, in the right place, for `stall` seconds. Many hangs are only
exponential, and then the search slides down to a script that is merely slow. The stall is then raised above the
time that such scripts take, and the search goes on from the last one that does exceed the limit.
"""

from __future__ import annotations

from dataclasses import dataclass

from reducer.cancel import Cancel
from reducer.judging.judge import Judge
from reducer.judging.lessons import FailsAfresh, Lesson
from reducer.judging.outcome import Outcome
from reducer.judging.requirements import Candidate
from strategies.core.script import Script


def first_stall(timeout: float) -> float:
    return max(1.0, timeout / 15)


@dataclass(frozen=True)
class HangJudge(Judge):
    def _limit(self, earlier_timeouts: int) -> float:
        return self.patience * self.criterion.margin

    def confirm(self, text: str, cancel: Cancel | None = None) -> Outcome | None:
        """The time that the imports take, which on a busy machine is long, is no part of the hang."""
        limit = self.patience * self.criterion.margin + self.runner.interpreter.startup_seconds()
        runs = (self.run_plainly(text, limit, cancel) for _ in range(self.criterion.repeats))
        return next((plain for plain in runs if plain.timed_out), None)

    def after_rollback(self, lesson: Lesson, kept: Script, undone: Candidate) -> HangJudge:
        """Wait longer for each candidate than the script that has turned out to be only slow."""
        stall, judge = self.criterion.stall, self
        if not isinstance(lesson, FailsAfresh):
            return super().after_rollback(lesson, kept, undone)
        if kept.text == self.runner.input.text and not self.confirm(kept.text):
            judge = self.demanding(margin=1.0)  # the input itself only just exceeds the limit
        if stall:
            seconds = self.demanding(stall=None).run(undone.script.text, limit=self._limit(0)).seconds
            judge = judge.demanding(stall=min(max(2 * stall, self.criterion.margin * seconds), judge._limit(0)))
            if judge.criterion.stall != judge._limit(0):
                return judge
        return Judge.after_rollback(judge, lesson, kept, undone)
