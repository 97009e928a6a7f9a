"""Run candidates, and decide by a criterion whether they fail as the input does."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from reducer import machine
from reducer.errors import CancelledError
from reducer.judging import outcome as outcomes
from reducer.judging.cache import Cache, key_of
from reducer.judging.criterion import Criterion, agrees, is_why_it_fails
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.protocol import INTERPRETER, NUMPY, ONE_AT_A_TIME, TENSOR_EXPRESSIONS, Watch
from reducer.running.runner import Launch, Limits, Runner
from reducer.search.cancel import Cancel
from reducer.search.figures import Figures
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.shared.values import Value

_OWN_REFERENCES = (INTERPRETER, NUMPY, ONE_AT_A_TIME, TENSOR_EXPRESSIONS)
_LEAST_LIMIT = 4.0  # seconds; leaves room for a busy machine
Self = TypeVar("Self", bound="Judge")


@dataclass(frozen=True)
class Guard:
    """Something under which the input passes."""

    name: str
    holds: Callable[[Judge, Script], bool]


@dataclass
class _Pace:
    seconds: float  # of the last candidate that was accepted


@dataclass(frozen=True)
class Judge:
    """A criterion with the means to apply it. `under` gives the judge of another criterion, with the same cache."""

    runner: Runner
    criterion: Criterion
    first: Outcome  # a plain run of the input, from which the limits follow
    cache: Cache = field(default_factory=Cache)
    stored: Mapping[str, Value] = field(default_factory=dict)  # the real values of the input's run, by variable
    distrusted: frozenset[str] = frozenset()  # strategies that have misled the quick test
    guards: tuple[Guard, ...] = ()  # cures that the search has once lost, and that each success now has to keep
    on_other: Callable[[str, Outcome], None] = lambda _text, _outcome: None  # a rejected candidate
    cancel: Cancel | None = None  # for all runs that have none of their own
    deadline: float | None = None  # a run that is still going then raises LateError
    _pace: _Pace = field(default_factory=lambda: _Pace(float("inf")))

    def under(self: Self, criterion: Criterion, **changes: Any) -> Self:
        return replace(self, criterion=criterion, _pace=_Pace(self._pace.seconds), **changes)

    def demanding(self: Self, **changes: Any) -> Self:
        """With these fields of its criterion changed."""
        return self.under(replace(self.criterion, **changes))

    @property
    def signature(self) -> Sighting:
        return self.criterion.signature

    @property
    def patience(self) -> float:
        return self.runner.options.timeout or 3 * self.first.seconds + 20

    @property
    def latest_seconds(self) -> float:
        return min(self._pace.seconds, self.first.seconds)

    def _limit(self, earlier_timeouts: int) -> float:
        """A smaller script fails sooner, so one that takes much longer than the last is stuck."""
        if self.runner.options.timeout or earlier_timeouts:
            return self.patience
        return min(self.patience, _LEAST_LIMIT + 6 * self._pace.seconds)

    def _limits(self, timeout: float) -> Limits:
        """Each job has an equal share of the memory, and in any case twice what the input needed."""
        share = machine.usable_memory() // (self.runner.options.jobs + 1)
        return Limits(timeout, self.criterion.stall, max(share, 2 * self.first.peak_bytes), self.deadline)

    def failure(self, outcome: Outcome) -> Sighting | None:
        return self.criterion.failure(outcome)

    def watching(self, **more: Any) -> Watch:
        return replace(self.criterion.watch, **more)

    def run(self, text: str, watch: Watch | None = None, limit: float = 0, cancel: Cancel | None = None) -> Outcome:
        limits = self._limits(limit or self.patience)
        run = self.runner.run(
            text, self.criterion.setting, watch or self.criterion.watch, limits, cancel or self.cancel
        )
        return outcomes.read(run)

    def run_plainly(self, text: str, limit: float = 0, cancel: Cancel | None = None, name: str = "repro.py") -> Outcome:
        setting = replace(self.criterion.setting, mode="command")
        limits = replace(self._limits(limit or self.patience), stall=None)
        return outcomes.read(self.runner.run(text, setting, Watch(), limits, cancel or self.cancel, Launch(name)))

    def reproduce(self, text: str, watch: Watch | None = None) -> Outcome | None:
        """A run that shows the failure, in as many tries as its rate needs. Never cached."""
        runs = (self.run(text, watch) for _ in range(self.criterion.repeats))
        return next((outcome for outcome in runs if self.failure(outcome)), None)

    def latest_outcome(self, text: str) -> Outcome | None:
        """A run that has shown the failure, or else a new one."""
        key = key_of(self.criterion, text)
        outcome = self.cache.accepted.get(key) or self.cache.shown.get(key) or self.reproduce(text)
        if outcome:
            self.cache.show(key, outcome)
        return outcome

    def count_failures(self, text: str, runs: int) -> int:
        with ThreadPoolExecutor(self.runner.options.jobs) as pool:
            return sum(pool.map(lambda _: self.failure(self.run(text)) is not None, range(runs)))

    def facts(self, outcome: Outcome) -> Facts:
        return replace(
            outcome.facts,
            stored=self.stored,
            executes=self.criterion.executes,
            compares=self.signature.comparison is not None,
            compares_values=getattr(self.signature.comparison, "nature", "") == "values",
            has_own_reference=self.signature.reference in _OWN_REFERENCES,
            fragile=self._is_fragile(outcome),
            frozen=frozenset(self.signature.frozen),
        )

    def _is_fragile(self, outcome: Outcome) -> bool:
        """Whether a stray access of our making could imitate the failure, with no interpreter to tell."""
        failure = self.failure(outcome) or self.signature
        if failure.comparison:
            return failure.comparison.reference not in (INTERPRETER, TENSOR_EXPRESSIONS)
        if failure.stage != "run" or failure.name not in ("SIGSEGV", "SIGBUS", "SIGABRT", "hang"):
            return False
        runs_relax = any(step.kind == "load" for step in outcome.record.steps.values())
        return runs_relax or bool(self.criterion.hazards)

    def test(self, text: str, by: str, cancel: Cancel) -> Facts | None:
        if self.cancel and self.cancel.requested:
            raise CancelledError
        key = key_of(self.criterion, text)
        if self.cache.is_rejected(key) or not self.criterion.admits(text):
            return None
        outcome = self.cache.accepted.get(key) or self._try(text, key, by, cancel)
        if outcome is None:
            return None
        self.cache.accept(key, outcome)
        if by in self.distrusted and not self.confirm(text, cancel):
            self.cache.reject(key)
            return None
        facts = self.facts(outcome)
        if not all(guard.holds(replace(self, cancel=cancel), Script(text, facts)) for guard in self.guards):
            self.cache.reject(key)
            return None
        self._pace.seconds = outcome.seconds
        return facts

    def has_passed(self, text: str) -> bool:
        verdict = self.cache.verdicts.get(key_of(self.criterion, text))
        return verdict is not None and verdict.passes

    def _shows_failure(self, text: str, outcome: Outcome, cancel: Cancel) -> bool:
        """An edit may keep the wrong value, and yet spoil the script's own check so that no fix could satisfy it."""
        failure = self.failure(outcome)
        if failure is None:
            return False
        return is_why_it_fails(failure, outcome, lambda watch: self.run(text, watch, cancel=cancel))

    def _try(self, text: str, key: str, by: str, cancel: Cancel) -> Outcome | None:
        repeats = self.criterion.repeats
        needed = 1 if repeats == 1 else 2  # one failure may be luck, from a script that fails far less often
        hits = 0
        for attempt in range(needed * repeats):
            outcome = self.run(text, limit=self._limit(self.cache.doubts[key]), cancel=cancel)
            is_invalid = self.criterion.verdict(outcome).answer is Answer.INVALID
            self.cache.tally.add(by, Figures(1, outcome.seconds, is_invalid))
            hits += self._shows_failure(text, outcome, cancel)
            if hits == needed:
                return outcome
            if (outcome.timed_out or outcome.lacked_device_memory) and not hits:
                self.cache.doubts[key] += 1
                return None
            if not hits and (attempt + 1 >= repeats or outcome.invalid or _is_own_error(outcome)):
                break
        if not hits:
            self.cache.verdicts[key] = self.criterion.verdict(outcome)
            if self.has_passed(text):
                self.cache.passing.append(text)
        if repeats > 1 and not outcome.invalid and not _is_own_error(outcome):
            self.cache.doubts[key] += 1
        else:
            self.cache.reject(key)
        self.on_other(text, outcome)
        return None

    def verdict(self, text: str, watch: Watch | None = None) -> Verdict:
        key = key_of(self.criterion, text)
        if watch is None and key in self.cache.verdicts:
            return self.cache.verdicts[key]
        for _ in range(self.criterion.repeats):
            outcome = self.run(text, watch)
            if outcome.failures:
                break
        return self.criterion.verdict(outcome)

    def confirm(self, text: str, cancel: Cancel | None = None) -> Outcome | None:
        """The last word: `python repro.py` in a fresh process with no hooks. Returns that run if it fails alike."""
        for _ in range(self.criterion.repeats):
            plain = self.run_plainly(text, cancel=cancel)
            hooked = self.latest_outcome(text)
            failure = hooked and self.failure(hooked)
            if hooked is None or not failure:
                return None
            if agrees(failure, hooked, plain):
                return plain
        return None

    def go_back(self, steps: Sequence[tuple[str, str]], is_late: Callable[[], bool]) -> tuple[int, Judge]:
        """Of scripts accepted in turn, each with its strategy, whose last does not fail in a fresh process: the last
        that does, and a judge that confirms each success of the strategy that misled this one."""
        good, bad = 0, len(steps) - 1
        while bad - good > 1 and not is_late():
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self.confirm(steps[middle][0]) else (good, middle)
        return good, self.distrusting(*steps[good + 1])

    def distrusting(self: Self, text: str, by: str) -> Self:
        self.cache.reject(key_of(self.criterion, text))
        return self.under(self.criterion, distrusted=self.distrusted | {by})


def _is_own_error(outcome: Outcome) -> bool:
    return any(each.fatal and each.source == "script" for each in outcome.failures)
