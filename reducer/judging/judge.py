"""Decide whether a candidate fails in the same way as the input."""

from __future__ import annotations

import copy
import hashlib
import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from reducer.judging import messages
from reducer.judging.outcome import Outcome
from reducer.judging.signature import Signature
from reducer.running.job import Cancel, Watch
from reducer.running.runner import Runner
from strategies.core.facts import Facts
from strategies.shared.values import Value

_MISS = 0.02  # the chance, at most, that a flaky but interesting candidate is never seen to fail
_MOST_REPEATS = 25
_SHORT = 20_000
_LEAST_LIMIT = 4.0  # seconds; leaves room for a busy machine


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Setting:
    """What a script needs besides its text."""

    beside: Collection[Path] | None = None  # None: all that lay around the input
    arguments: Sequence[str] | None = None  # None: those that the input had


ALONE = Setting((), ())


class Judge:
    def __init__(self, runner: Runner, signature: Signature, first: Outcome, watch: Watch) -> None:
        self.runner, self.signature, self.watch = runner, signature, watch
        self.setting = Setting()
        self.must_be_valid = not first.invalid
        self.must_be_fatal = signature.fatal
        self.stored: dict[str, Value] = {}
        self.rate = 1.0  # how often the failure shows
        self.stall: float | None = None  # a hang is taken on trust after this long without progress
        self.patience = runner.options.timeout or 3 * first.seconds + 20
        self.limit = self.patience
        self.latest_seconds = first.seconds  # of the last candidate that was accepted
        self.rejected: set[str] = set()
        self.distrusted: set[str] = set()  # strategies that have misled the quick test
        self.admits: Callable[[str], bool] = lambda _text: True
        self.on_reject: Callable[[str, Outcome | None], None] = lambda _text, _outcome: None
        self.instances: dict[str, Signature] = {}  # how each short script that was accepted fails, in its own words
        self._described: dict[str, tuple[str, str]] = {}
        self._accepted: dict[str, Outcome] = {}

    @property
    def repeats(self) -> int:
        return (
            1 if self.rate >= 1 else min(_MOST_REPEATS, math.ceil(math.log(_MISS) / math.log(1 - max(self.rate, 0.01))))
        )

    def sibling(self, setting: Setting) -> Judge:
        """A judge of the same failure, for scripts of another kind."""
        twin = copy.copy(self)
        twin.setting, twin.limit, twin.rejected, twin.distrusted = setting, self.patience, set(), set()
        twin.on_reject = lambda _text, _outcome: None
        return twin

    def failure(self, outcome: Outcome) -> Signature | None:
        """The outcome's instance of the failure that is being reduced."""
        pattern = self.runner.options.signature
        same = (each for each in outcome.failures if self.signature.matches(each))
        wanted = (
            each for each in same if (each.fatal or not self.must_be_fatal) and (not pattern or each.contains(pattern))
        )
        return None if self.must_be_valid and outcome.invalid else next(wanted, None)

    def run(
        self,
        text: str,
        watch: Watch | None = None,
        setting: Setting | None = None,
        limit: float | None = None,
        cancel: Cancel | None = None,
    ) -> Outcome:
        setting = setting or self.setting
        return self.runner.run(
            text,
            watch=watch or replace(self.watch, valid_only=self.must_be_valid),
            timeout=limit or self.patience,
            stall=self.stall,
            cancel=cancel,
            beside=setting.beside,
            arguments=setting.arguments,
        )

    def reproduce(self, text: str, watch: Watch | None = None, setting: Setting | None = None) -> Outcome | None:
        """A run that shows the failure, in as many tries as its rate needs. Never cached."""
        outcomes = (self.run(text, watch, setting) for _ in range(self.repeats))
        return next((outcome for outcome in outcomes if self.failure(outcome)), None)

    def count_failures(self, text: str, runs: int) -> int:
        with ThreadPoolExecutor(self.runner.options.jobs) as pool:
            return sum(pool.map(lambda _: self.failure(self.run(text)) is not None, range(runs)))

    def facts(self, outcome: Outcome) -> Facts:
        kind, at_run_time = self.signature.kind, self.signature.stage == "run"
        fragile = kind == "mismatch" or (
            at_run_time and self.signature.name in ("SIGSEGV", "SIGBUS", "SIGABRT", "hang")
        )
        executes = kind == "mismatch" or at_run_time or bool(self.signature.operands)
        return replace(
            outcome.facts, stored=self.stored, executes=executes, compares=kind == "mismatch", fragile=fragile
        )

    def test(self, text: str, by: str, cancel: Cancel) -> Facts | None:
        key = digest(text)
        if key in self.rejected or not self.admits(text):
            return None
        outcome = self._accepted.pop(key, None) or self._try(text, cancel)
        if outcome is not None and by in self.distrusted and not self.confirm(text, cancel):
            outcome = None
        if outcome is None:
            self.rejected.add(key)
            return None
        self._accepted[key], self.latest_seconds = replace(outcome, output=""), outcome.seconds
        if len(text) < _SHORT and (instance := self.failure(outcome)):
            self.instances[text] = instance
        if self.signature.kind != "hang" and not self.runner.options.timeout:
            # A smaller script fails sooner, so one that takes much longer than this one is stuck.
            self.limit = min(self.patience, _LEAST_LIMIT + 6 * outcome.seconds)
        return self.facts(outcome)

    def _try(self, text: str, cancel: Cancel) -> Outcome | None:
        if not all(line in text for line in self.runner.prelude.splitlines()[1:]):
            return None  # the server has run these lines, so it cannot tell what dropping one does
        needed = 1 if self.rate >= 1 else 2  # one failure may be luck, from a script that fails far less often
        hits = 0
        for attempt in range(needed * self.repeats):
            outcome = self.run(text, limit=self.limit, cancel=cancel)
            hits += self.failure(outcome) is not None
            if hits == needed:
                return outcome
            if not hits and (attempt + 1 >= self.repeats or outcome.invalid or _is_own_error(outcome)):
                break
        if not hits and not outcome.timed_out:
            self._described[digest(text)] = self._description(outcome)
        self.on_reject(text, outcome)
        return None

    def describe(self, text: str) -> tuple[str, str]:
        """What running a script comes to: a verdict, and its detail."""
        if digest(text) in self._described:
            return self._described[digest(text)]
        outcomes = []
        for _ in range(self.repeats):
            outcomes.append(self.run(text))
            if outcomes[-1].failures:
                break
        return self._description(outcomes[-1])

    def _description(self, outcome: Outcome) -> tuple[str, str]:
        if self.failure(outcome):
            return "same failure", ""
        if outcome.invalid and self.must_be_valid:
            return "not a valid program", outcome.invalid
        if outcome.timed_out and self.stall:
            return "fails differently", f"no progress for {self.stall:g} s {outcome.failures[0].place}"
        return ("fails differently", outcome.summary) if outcome.failures or outcome.code else ("passes", "")

    def confirm(self, text: str, cancel: Cancel | None = None) -> Outcome | None:
        """The last word: `python repro.py` in a fresh process with no hooks. Returns that run if it fails alike."""
        runs = (self.run_plainly(text, self.patience, cancel) for _ in range(self.repeats))
        return next((plain for plain in runs if self._agrees(text, plain)), None)

    def run_plainly(self, text: str, limit: float, cancel: Cancel | None) -> Outcome:
        beside, arguments = self.setting.beside, self.setting.arguments
        return self.runner.run(
            text, "command", timeout=limit, cancel=cancel, beside=beside, arguments=arguments, name="repro.py"
        )

    def last_sound(self, texts: Sequence[str], is_late: Callable[[], bool]) -> int:
        """Of scripts accepted in turn, whose last does not fail in a fresh process: the last that does."""
        good, bad = 0, len(texts) - 1
        while bad - good > 1 and not is_late():
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self.confirm(texts[middle]) else (good, middle)
        return good

    def distrust(self, text: str, by: str) -> None:
        """From now on, each success of the strategy that misled the quick test is confirmed."""
        self.distrusted.add(by)
        self.rejected.add(digest(text))

    def _agrees(self, text: str, plain: Outcome) -> bool:
        hooked = self._accepted.get(digest(text)) or self.reproduce(text)
        failure = hooked and self.failure(hooked)
        if not hooked or not failure or plain.timed_out:
            return False
        if failure.kind == "signal":
            return plain.code == hooked.code or (plain.code < 0 and hooked.code == -9)
        return plain.code == hooked.code and messages.appears_in(failure.message or "Error", plain.output)


def _is_own_error(outcome: Outcome) -> bool:
    return any(each.fatal and each.source == "script" for each in outcome.failures)
