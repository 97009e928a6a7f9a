"""Run candidates, and decide by a criterion whether they fail as the input does."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from reducer import machine
from reducer.cancel import Cancel
from reducer.errors import CancelledError
from reducer.judging import messages
from reducer.judging import outcome as outcomes
from reducer.judging.cache import Cache, key_of
from reducer.judging.criterion import Criterion, agrees, is_why_it_fails
from reducer.judging.figures import Figures
from reducer.judging.lessons import Lesson
from reducer.judging.likeness import Relation
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.requirements import Candidate, NoNewHazards, Requirement
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.jobs import Watch
from reducer.probe.protocol import INTERPRETER, NUMPY, ONE_AT_A_TIME, TENSOR_EXPRESSIONS
from reducer.running.interpreter import Preload
from reducer.running.runner import Launch, Limits, Runner
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.shared.values import Value

_OWN_REFERENCES = (INTERPRETER, NUMPY, ONE_AT_A_TIME, TENSOR_EXPRESSIONS)
_LEAST_LIMIT = 4.0  # seconds; leaves room for a busy machine
STARTING = 120.0  # seconds that another build may need to load
Self = TypeVar("Self", bound="Judge")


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
    good: Runner | None = None  # for --good
    on_other: Callable[[str, Outcome], None] = lambda _text, _outcome: None  # a rejected candidate
    cancel: Cancel | None = None  # for all runs that have none of their own
    deadline: float | None = None  # a run that is still going then raises LateError
    _pace: _Pace = field(default_factory=lambda: _Pace(math.inf))

    def under(self: Self, criterion: Criterion, **changes: Any) -> Self:
        return replace(self, criterion=criterion, _pace=_Pace(self._pace.seconds), **changes)

    def demanding(self: Self, **changes: Any) -> Self:
        """With these fields of its criterion changed."""
        return self.under(replace(self.criterion, **changes))

    def requiring(self: Self, *added: Requirement) -> Self:
        return self.under(self.criterion.requiring(*added))

    def restarting(self: Self, criterion: Criterion, facts: Facts) -> Self:
        """Return the judge of an earlier script, which may be far slower than the latest."""
        return replace(self, criterion=criterion, stored=facts.stored, _pace=_Pace(math.inf))

    def on_build(self, runner: Runner) -> Judge:
        """Return the judge of the same scripts on another build. It asks only for the failure, and by its names."""
        setting = self.criterion.setting
        if setting.mode != "fork" or not runner.interpreter.can_fork(Preload(setting.prelude)):
            setting = replace(setting, mode="fresh", prelude="", head_start=())
        there = replace(self.criterion, requirements=(), setting=setting, stall=None, has_facts=False)
        there = replace(there, relation=Relation.OTHER_BUILD)
        return Judge(runner, there, self.first, cancel=self.cancel, deadline=self.deadline)

    def after_rollback(self: Self, lesson: Lesson, kept: Script, undone: Candidate) -> Self:
        """Return the judge that goes on from `kept`, now that the step after it has broken this lesson."""
        self.cache.reject(key_of(self.criterion, undone.script.text))
        return self.requiring(lesson.learned_from(undone.by))

    @property
    def signature(self) -> Sighting:
        return self.criterion.signature

    @property
    def patience(self) -> float:
        starting = STARTING if self.criterion.relation is Relation.OTHER_BUILD else 20
        return self.runner.options.timeout or 3 * self.first.seconds + starting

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

    def watching(self, purpose: Purpose = Purpose.JUDGE, **data: Any) -> Watch:
        return purpose.watch(self.criterion.watch, **data)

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
            compares_values=self.signature.identity.nature.startswith(("values", "NaN")),
            compares_dtypes=self.signature.identity.nature == "dtypes",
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
        return runs_relax or any(each.allowed for each in self.criterion.all(NoNewHazards))

    def test(self, candidate: Candidate, cancel: Cancel) -> Verdict:
        """Put a candidate to the whole criterion. One that meets it gets the answer SAME, with its facts."""
        if self.cancel and self.cancel.requested:
            raise CancelledError
        text = candidate.script.text
        key = key_of(self.criterion, text)
        if not self.criterion.allows(candidate):
            return Verdict(Answer.INVALID, "it breaks a requirement, and was not run")
        if self.cache.is_rejected(key) or (self.cache.doubts[key] and not candidate.is_shorter):
            return self._rejection(key)
        outcome = self.cache.accepted.get(key) or self._try(text, key, candidate.by, cancel)
        if outcome is None:
            return self._rejection(key)
        self.cache.accept(key, outcome)
        facts, asked = self.facts(outcome), replace(self, cancel=cancel)
        for lesson in self.criterion.all(Lesson):
            if lesson.applies_to(candidate) and not lesson.holds(asked, Script(text, facts)):
                self.cache.reject(key)
                return Verdict(Answer.OTHER, f"it {lesson.loss}")
        self._pace.seconds = outcome.seconds
        return Verdict(Answer.SAME, facts=facts)

    def _rejection(self, key: str) -> Verdict:
        if key in self.cache.verdicts and not self.cache.verdicts[key].is_same:
            return self.cache.verdicts[key]
        return Verdict(Answer.UNCHECKED, "it was not seen to be the failure")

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
            if self.cache.verdicts[key].passes:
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
        return self.criterion.verdict(self.look_at(text, watch))

    def corrected(self, text: str, operators: tuple[str, ...]) -> Outcome:
        """Run a script whose frontend computes each node of these operators that breaks a check."""
        compares_nodes = self.signature.comparison is not None or self.signature.stage == "run"
        return self.look_at(text, self.watching(Purpose.CORRECT, correct=operators, compares_nodes=compares_nodes))

    def look_at(self, text: str, watch: Watch | None = None) -> Outcome:
        """Run a script until it fails in any way, or has passed as often as the failure's rate needs."""
        for _ in range(self.criterion.repeats):
            outcome = self.run(text, watch)
            if outcome.failures or outcome.code:
                break
        return outcome

    def plain_verdict(
        self, text: str, limit: float = 0, cancel: Cancel | None = None, name: str = "repro.py"
    ) -> Verdict:
        """Say whether a script passes in a fresh process with no hooks."""
        plain, message = self.run_plainly(text, limit, cancel, name), self.signature.message
        if plain.timed_out:
            return Verdict(Answer.UNCHECKED, "it did not finish in a fresh process")
        if plain.code or (message.strip() and messages.appears_in(message, plain.output)):
            return Verdict(Answer.OTHER, "it fails in a fresh process")
        return Verdict(Answer.PASSES)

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


def _is_own_error(outcome: Outcome) -> bool:
    return any(each.fatal and each.source == "script" for each in outcome.failures)
