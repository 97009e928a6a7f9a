"""The first stage: how the input fails, and how a candidate can be tested for that.

A plain `python script.py` runs beside the first hooked run, and the two have to agree.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from loguru import logger

from reducer.cancel import Cancel
from reducer.errors import LateError, NothingToReduceError
from reducer.inputs import imports
from reducer.judging import outcome as outcomes
from reducer.judging.case import Case
from reducer.judging.command_judge import CommandJudge, run_test
from reducer.judging.criterion import Criterion, agrees
from reducer.judging.hang_judge import HangJudge, first_stall
from reducer.judging.identity import Identity
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.requirements import Mentions, NoNewHazards, NoNewMisuse, SameEnding, Valid
from reducer.judging.sighting import Sighting
from reducer.pipeline import preloading, refusals
from reducer.probe.protocol import Loaded, Watch
from reducer.running.runner import Limits, Runner, Setting
from strategies.core.script import Script
from strategies.shared import family

HEARTBEAT = 20.0
_FLAKY_TRIES = 48  # miss a failure that shows in 15% of runs once in 2,400 times
_FLAKY_SECONDS = 5.0  # are spent on those tries, or two plain runs where that is longer
_PLAIN_TRIES = 3
_RATE_RUNS = 12
_TOO_SLOW = "The input did not finish within --budget. If it hangs, give --timeout SECONDS."


@dataclass(frozen=True)
class FirstRun:
    """The first run that showed a failure to reduce."""

    criterion: Criterion
    hooked: Outcome
    plain: Outcome
    is_steady: bool = True


class _Lookout:
    """Runs the input, in one way after another, until it has seen a failure that a plain run shares."""

    def __init__(self, runner: Runner, watch: Watch, pool: ThreadPoolExecutor, cancel: Cancel) -> None:
        self._runner, self._watch, self._pool, self._cancel = runner, watch, pool, cancel
        self._limit = runner.options.timeout
        self._plain: Future[Outcome] = pool.submit(self._run, Setting(mode="command"), watch)

    def _run(self, setting: Setting, watch: Watch, limit: float | None = None) -> Outcome:
        limits = Limits(limit or self._limit)
        return outcomes.read(self._runner.run(self._runner.input.text, setting, watch, limits, self._cancel))

    def _settings(self) -> Iterator[Setting]:
        if self._runner.interpreter.can_fork():
            yield Setting(mode="fork")
        yield Setting(mode="fresh")

    def _hooked(self, setting: Setting) -> tuple[Outcome, Criterion | None]:
        pattern, watch = self._runner.options.signature, self._watch
        outcome = self._run(setting, watch)
        if outcome.in_hook and outcome.code < 0:
            watch = Watch(facts=False, audit=True)
            outcome = self._run(setting, watch)
        if outcome.timed_out and not outcome.record.steps and family.in_use(imports.libraries(self._runner.input)):
            logger.info("The time ran out before the script reached TVM; waiting longer, in case the machine is busy.")
            outcome = self._run(setting, watch, 4 * (self._limit or 0) + 20)
        signature = refusals.choose(self._runner, outcome, setting)
        if pattern and not signature and outcome.failures and outcome.failures[0].kind == "signal":
            watch = replace(watch, tvm_backtrace=True)  # the user may have copied a name from TVM's own backtrace
            outcome = self._run(setting, watch)
            signature = refusals.choose(self._runner, outcome, setting)
        if signature is None:
            return outcome, None
        has_facts = watch.facts or not self._watch.facts
        return outcome, Criterion(signature, setting=setting, has_facts=has_facts, tvm_backtrace=watch.tvm_backtrace)

    def look(self) -> FirstRun:
        depends_on_order = imports.may_depend_on_order(self._runner.input)
        unconfirmed = None
        for setting in self._settings():
            hooked, criterion = self._hooked(setting)
            if criterion and criterion.signature.in_child:  # a pool that has lost a worker waits for ever
                return FirstRun(criterion, hooked, self._plain.result() if self._plain.done() else hooked)
            plain = self._plain.result()
            if plain.lacked_device_memory or hooked.lacked_device_memory:  # each may have taken the other's
                self._plain = self._pool.submit(self._run, Setting(mode="command"), self._watch)
                plain = self._plain.result()
                hooked, criterion = self._hooked(setting)
            if criterion and agrees(criterion.signature, hooked, plain):
                # Two crashes look alike from outside, and preloading may have hidden the first.
                is_certain = setting.mode == "fresh" or not depends_on_order or criterion.signature.kind != "signal"
                if is_certain:
                    return FirstRun(criterion, hooked, plain)
            if criterion:
                unconfirmed = FirstRun(criterion, hooked, plain, is_steady=False)
            elif hooked.code == plain.code and not (depends_on_order and plain.code):
                break
        return self._at_times(unconfirmed, hooked, plain)

    def _at_times(self, unconfirmed: FirstRun | None, hooked: Outcome, plain: Outcome) -> FirstRun:
        """The runs so far have shown no failure, or have disagreed."""
        if unconfirmed is None and plain.code and plain.code == hooked.code:
            raise refusals.refusal(self._runner, hooked)
        tries = self._more_tries(plain)
        failing = [FirstRun(criterion, outcome, plain, is_steady=False) for outcome, criterion in tries if criterion]
        found = unconfirmed or next(iter(failing), None)
        if found and (not unconfirmed or len(failing) < len(tries) or self._agrees_again(found)):
            return found
        if found:
            raise NothingToReduceError(
                f"Under our hooks the input fails with {found.criterion.signature.summary}, but a plain run "
                f"{'fails in another way' if plain.code else 'passes'}. That is a fault of ours. To reduce what a "
                "plain run does, say what is interesting with --test."
            )
        if signature := refusals.choose(self._runner, plain, Setting(mode="command")):
            logger.info("The crash does not show under our hooks, so each candidate is a plain run. This is slower.")
            return FirstRun(Criterion(signature, setting=Setting(mode="command")), plain, plain, False)
        raise refusals.refusal(self._runner, plain if plain.code and not hooked.code else hooked)

    def _more_tries(self, plain: Outcome) -> list[tuple[Outcome, Criterion | None]]:
        tries: list[tuple[Outcome, Criterion | None]] = []
        deadline, jobs = time.monotonic() + max(2 * plain.seconds, _FLAKY_SECONDS), self._runner.options.jobs
        setting = next(self._settings())
        watch, limit = Watch(facts=False), 3 * plain.seconds + 20
        while len(tries) < _FLAKY_TRIES and time.monotonic() < deadline and len({not each for _, each in tries}) < 2:
            for outcome in self._pool.map(lambda _: self._run(setting, watch, limit), range(jobs)):
                signature = None if outcome.timed_out else refusals.choose(self._runner, outcome, setting)
                tries.append((outcome, Criterion(signature, setting=setting) if signature else None))
        return tries

    def _agrees_again(self, found: FirstRun) -> bool:
        runs = (self._run(Setting(mode="command"), self._watch) for _ in range(_PLAIN_TRIES))
        return any(agrees(found.criterion.signature, found.hooked, plain) for plain in runs)


def sight(runner: Runner, watch: Watch) -> FirstRun:
    """Raises a refusal where the input has no failure to reduce."""
    pool, cancel, started = ThreadPoolExecutor(runner.options.jobs + 2), Cancel(), time.monotonic()
    try:
        future = pool.submit(_Lookout(runner, watch, pool, cancel).look)
        hint = "" if runner.options.timeout else " If it hangs, stop it and give --timeout SECONDS to reduce the hang."
        while not wait([future], HEARTBEAT).done:
            logger.info(f"The input is still running after {time.monotonic() - started:.0f} s.{hint}")
            hint = ""
        return future.result()
    except LateError as error:
        raise NothingToReduceError(_TOO_SLOW) from error
    finally:
        cancel()
        pool.shutdown(wait=False)


def observe(runner: Runner) -> Case:
    try:
        return _with_command(runner) if runner.options.test else _with_signature(runner)
    except LateError as error:
        raise NothingToReduceError(_TOO_SLOW) from error


def _with_signature(runner: Runner) -> Case:
    seen = sight(runner, Watch(observe=True, audit=True))
    criterion, outcome = seen.criterion, seen.hooked
    if criterion.setting.mode == "fork":
        preloading.add_late_imports(runner, outcome)
    is_tuned = any(outcome.record.is_tuned(each.last_step) for each in outcome.failures)
    criterion = replace(criterion, trusts_primitives=is_tuned)
    kind = HangJudge if criterion.signature.kind == "hang" else Judge
    judge = kind(runner, criterion.requiring(NoNewHazards.beyond(outcome, criterion.signature)), seen.plain)
    if runner.options.signature:
        judge = judge.requiring(Mentions(runner.options.signature))
    if criterion.signature.is_unjudged or criterion.watch.run_hazards:
        judge, outcome = _looked_closer(judge, outcome)
    if criterion.setting.mode == "fresh":
        judge = preloading.with_quickest_setting(judge, outcome)
    if not seen.is_steady:
        judge = with_measured_rate(judge, runner.input.text, known_failures=1)
        outcome = judge.reproduce(runner.input.text, judge.watching(observe=True)) or outcome
        judge = judge.requiring(NoNewHazards.beyond(outcome, judge.signature))
    if kind is HangJudge:
        judge = _with_stall(judge)
    build = "".join(event.stamp for event in outcome.all(Loaded))
    judge = judge.demanding(build=build).requiring(SameEnding.as_in(outcome, judge.failure(outcome) or judge.signature))
    return _case(judge if outcome.invalid else judge.requiring(Valid()), outcome)


def _case(judge: Judge, observed: Outcome) -> Case:
    script = Script(judge.runner.input.text, judge.facts(observed))
    return Case.starting_at(script, judge.requiring(NoNewMisuse()), observed)


def _looked_closer(judge: Judge, first: Outcome) -> tuple[Judge, Outcome]:
    """Values that must stay the same have to be seeded, and a crash at run time has hazards of its own."""
    outcome = judge.run(judge.runner.input.text, judge.watching(observe=True))
    signature = next((each for each in outcome.failures if each.kind == judge.signature.kind), None)
    if signature is None:
        return judge, first
    return judge.demanding(signature=signature).requiring(NoNewHazards.beyond(outcome, signature)), outcome


def with_measured_rate(judge: Judge, text: str, known_failures: int) -> Judge:
    failures, runs = known_failures + judge.count_failures(text, _RATE_RUNS), known_failures + _RATE_RUNS
    if failures < 3:  # too few to tell the rate by
        failures, runs = failures + judge.count_failures(text, 2 * _RATE_RUNS), runs + 2 * _RATE_RUNS
    if failures < runs:
        logger.info(f"The failure is flaky: {failures} of {runs} runs. Candidates are repeated to match.")
    return judge.demanding(rate=max(failures, 1) / runs)


def _with_stall(judge: Judge) -> Judge:
    """A slow step before the hang looks like one, and then a candidate has to be given the whole time."""
    stall = first_stall(judge.patience)
    while stall < judge.patience:
        hasty = judge.demanding(stall=stall)
        if hasty.failure(hasty.run(judge.runner.input.text)):
            return hasty
        stall *= 3
    return judge


def _with_command(runner: Runner) -> Case:
    first = run_test(runner, runner.input.text, Limits(runner.options.timeout))
    if first.code or first.timed_out:
        said = " ".join(first.output.strip().splitlines()[-1:])[:200]
        ending = "exceeds --timeout" if first.timed_out else f"exits with {first.code}"
        raise NothingToReduceError(
            f"--test {ending} on the input itself; exit 0 must mean interesting. {said} "
            "If it has to change files outside its folder, name them with --allow-write PATH."
        )
    empty = run_test(runner, "", Limits(3 * first.seconds + 20))
    if not empty.code and not empty.timed_out:
        raise NothingToReduceError(
            "--test exits with 0 on an empty script too, so it does not judge the candidate. "
            "It has to read the file in its current folder, its argument or its stdin, and not the original."
        )
    setting = Setting(mode="fork" if runner.interpreter.can_fork() else "fresh")
    criterion = Criterion(Sighting(Identity("test", f"passes --test {runner.options.test}")), setting=setting)
    judge = CommandJudge(runner, criterion, first)
    outcome = judge.run(runner.input.text, Watch(observe=True))
    if outcome.failures:
        identity = replace(criterion.signature.identity, stage=outcome.failures[0].stage)
        judge = judge.demanding(signature=Sighting(identity, step=outcome.failures[0].step))
    return _case(judge, outcome)
