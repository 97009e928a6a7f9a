"""The first look at an input: run it in one way after another, until it shows a failure that a plain run shares."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from loguru import logger

from reducer.cancel import Cancel
from reducer.errors import NothingToReduceError
from reducer.inputs import imports
from reducer.judging import outcome as outcomes
from reducer.judging.criterion import agrees
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.pipeline import refusals
from reducer.probe.jobs import Watch
from reducer.running.runner import Limits, Runner, Setting
from strategies.shared import family

HEARTBEAT = 20.0
_PLAIN, _FRESH = Setting(mode="command"), Setting(mode="fresh")
_FLAKY_TRIES = 48  # miss a failure that shows in 15% of runs once in 2,400 times
_FLAKY_SECONDS = 5.0  # are spent on those tries, or two plain runs where that is longer
_STEADY_TRIES = 3  # a failure that these repeat, and that a plain run lacks, comes from the fork or from our hooks
_PLAIN_TRIES = 12  # a quick look may spend these on a failure that comes and goes


@dataclass(frozen=True)
class FirstLook:
    """The run that showed a failure to reduce. Where there is no failure, it is the run that says why not."""

    outcome: Outcome
    failure: Sighting | None = None
    setting: Setting = _PLAIN
    watch: Watch = field(default_factory=Watch)  # what a candidate may be run under, since it showed the failure
    plain: Outcome | None = None
    is_steady: bool = True


def first_look(
    runner: Runner, purpose: Purpose, limits: Limits, is_confirmed: Callable[[Sighting], bool] | None = None
) -> FirstLook:
    """Find how the input fails. Raise NothingToReduceError where it fails only under our hooks.

    By default the look is thorough: a plain run goes beside the first hooked run, and an input that passes is tried
    again. With `is_confirmed` it is quick: only a failure for which that returns False gets a plain run.
    """
    pool, cancel, started = ThreadPoolExecutor(runner.options.jobs + 2), Cancel(), time.monotonic()
    try:
        future = pool.submit(_InputRuns(runner, purpose.watch(), limits, is_confirmed, pool, cancel).look)
        hint = "" if runner.options.timeout else " If it hangs, stop it and give --timeout SECONDS to reduce the hang."
        while not is_confirmed and not wait([future], HEARTBEAT).done:
            logger.info(f"The input is still running after {time.monotonic() - started:.0f} s.{hint}")
            hint = ""
        return future.result()
    finally:
        cancel()
        pool.shutdown(wait=False)


@dataclass(frozen=True)
class _InputRuns:
    """The runs of one first look."""

    runner: Runner
    watch: Watch
    limits: Limits
    is_confirmed: Callable[[Sighting], bool] | None
    pool: ThreadPoolExecutor
    cancel: Cancel

    def look(self) -> FirstLook:
        beside = None if self.is_confirmed else self.pool.submit(self._run, _PLAIN, self.watch)
        settings = [Setting(mode="fork"), _FRESH] if self.runner.interpreter.can_fork() else [_FRESH]
        depends_on_order = imports.may_depend_on_order(self.runner.input)
        unconfirmed = None
        for setting in settings:
            found = self._hooked(setting)
            if self.is_confirmed and found.failure and self.is_confirmed(found.failure):
                return found
            if self.is_confirmed and not found.failure:
                if depends_on_order and not found.outcome.timed_out:
                    continue
                break
            if beside and found.failure and found.failure.in_child:  # a pool that has lost a worker waits for ever
                return replace(found, plain=beside.result() if beside.done() else None)
            plain = beside.result() if beside else self._plain_after(found.outcome)
            if beside and (plain.lacked_device_memory or found.outcome.lacked_device_memory):
                beside = self.pool.submit(self._run, _PLAIN, self.watch)  # each may have taken the other's memory
                plain, found = beside.result(), self._hooked(setting)
            if found.failure:
                # Two crashes look alike from outside, and preloading may have hidden the first.
                may_hide = beside and depends_on_order and setting is not _FRESH and found.failure.kind == "signal"
                if agrees(found.failure, found.outcome, plain) and not may_hide:
                    return replace(found, plain=plain)
                unconfirmed = found
            elif found.outcome.code == plain.code and not (depends_on_order and plain.code):
                break
        if unconfirmed is None and (not beside or (plain.code and plain.code == found.outcome.code)):
            return found
        return replace(self._try_again(unconfirmed, found, plain, settings[0]), plain=plain, is_steady=False)

    def _run(self, setting: Setting, watch: Watch, timeout: float | None = None) -> Outcome:
        limits = replace(self.limits, timeout=timeout or self.limits.timeout)
        return outcomes.read(self.runner.run(self.runner.input.text, setting, watch, limits, self.cancel))

    def _plain_after(self, hooked: Outcome) -> Outcome:
        """Run the input plainly, with the time that a hooked run took and the time to import its libraries."""
        timeout = 3 * (hooked.seconds + self.runner.interpreter.startup_seconds()) + 20
        return self._run(_PLAIN, self.watch, None if hooked.timed_out else timeout)

    def _read(self, outcome: Outcome, setting: Setting) -> FirstLook:
        """Pick the failure of a run. Only --timeout makes a hang of a run that does not finish."""
        if outcome.timed_out and not self.runner.options.timeout:
            return FirstLook(outcome)
        return FirstLook(outcome, refusals.choose(self.runner, outcome, setting), setting)

    def _hooked(self, setting: Setting) -> FirstLook:
        options, watch = self.runner.options, self.watch
        outcome = self._run(setting, watch)
        if watch.facts and outcome.in_hook and outcome.code < 0:
            watch = Purpose.CHECK.watch()
            outcome = self._run(setting, watch)
        is_stuck_early = outcome.timed_out and not outcome.record.steps
        if options.timeout and is_stuck_early and family.in_use(imports.libraries(self.runner.input)):
            logger.info("The time ran out before the script reached TVM; waiting longer, in case the machine is busy.")
            outcome = self._run(setting, watch, 4 * options.timeout + 20)
        found = self._read(outcome, setting)
        if options.signature and not found.failure and outcome.failures and outcome.failures[0].kind == "signal":
            watch = replace(watch, tvm_backtrace=True)  # the user may have copied a name from TVM's own backtrace
            found = self._read(self._run(setting, watch), setting)
        return replace(found, watch=watch)

    def _try_again(self, unconfirmed: FirstLook | None, last: FirstLook, plain: Outcome, setting: Setting) -> FirstLook:
        """Look for a failure that comes and goes, now that the runs have shown none, or have disagreed."""
        tries = self._more_tries(plain, setting)
        failing = [each for each in tries if each.failure]
        found = unconfirmed or next(iter(failing), last)
        if found.failure:
            varies = unconfirmed is None or len(failing) < len(tries)
            if varies and not self.is_confirmed:
                return found
            count = _PLAIN_TRIES if varies else 0 if self.is_confirmed else _STEADY_TRIES
            if any(agrees(found.failure, found.outcome, self._plain_after(found.outcome)) for _ in range(count)):
                return found
            if self.is_confirmed and not last.failure:  # only the fork has it
                return last
            raise NothingToReduceError(
                f"Under our hooks the input fails with {found.failure.summary}, but a plain run "
                f"{'fails in another way' if plain.code else 'passes'}. That is a fault of ours. To reduce what a "
                "plain run does, say what is interesting with --test."
            )
        found = self._read(plain, _PLAIN)
        if found.failure:
            logger.info("The crash does not show under our hooks, so each candidate is a plain run. This is slower.")
        return found if found.failure or (plain.code and not last.outcome.code) else last

    def _more_tries(self, plain: Outcome, setting: Setting) -> list[FirstLook]:
        tries: list[FirstLook] = []
        deadline, jobs = time.monotonic() + max(2 * plain.seconds, _FLAKY_SECONDS), self.runner.options.jobs
        most = _STEADY_TRIES if self.is_confirmed else _FLAKY_TRIES
        watch, timeout = Purpose.NAME_FAILURE.watch(), 3 * plain.seconds + 20
        while len(tries) < most and time.monotonic() < deadline and len({not each.failure for each in tries}) < 2:
            for outcome in self.pool.map(lambda _: self._run(setting, watch, timeout), range(jobs)):
                tries.append(FirstLook(outcome) if outcome.timed_out else self._read(outcome, setting))
        return tries
