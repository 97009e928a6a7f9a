"""The first stage: how the input fails, and how a candidate can be tested for that."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from loguru import logger

from reducer.errors import BudgetError, LateError, NothingToReduceError
from reducer.judging.case import Case
from reducer.judging.command_judge import CommandJudge, run_test
from reducer.judging.criterion import Criterion
from reducer.judging.hang_judge import HangJudge, first_stall
from reducer.judging.identity import Identity
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.requirements import Mentions, NoNewHazards, NoNewMisuse, SameEnding, Valid
from reducer.judging.sighting import Sighting
from reducer.pipeline import preloading, refusals
from reducer.pipeline.first_look import FirstLook, first_look
from reducer.running.runner import Limits, Runner, Setting
from strategies.core.script import Script

_RATE_RUNS = 12
_TOO_SLOW = "The input did not finish within --budget. If it hangs, give --timeout SECONDS."


@contextlib.contextmanager
def _within_budget() -> Iterator[None]:
    try:
        yield
    except LateError as error:
        raise BudgetError(_TOO_SLOW) from error


@_within_budget()
def first_failure(runner: Runner, purpose: Purpose) -> tuple[Sighting, FirstLook]:
    """Take a thorough first look, and raise a refusal where the input has no failure to reduce."""
    seen = first_look(runner, purpose, Limits(runner.options.timeout))
    if seen.failure is None:
        raise refusals.refusal(runner, seen.outcome)
    return seen.failure, seen


@_within_budget()
def observe(runner: Runner) -> Case:
    return _with_command(runner) if runner.options.test else _with_signature(runner)


def _with_signature(runner: Runner) -> Case:
    signature, seen = first_failure(runner, Purpose.OBSERVE)
    outcome = seen.outcome
    if seen.setting.mode == "fork":
        preloading.add_late_imports(runner, outcome)
    is_tuned = any(outcome.record.is_tuned(each.last_step) for each in outcome.failures)
    criterion = Criterion(
        signature,
        setting=seen.setting,
        has_facts=seen.watch.facts,
        tvm_backtrace=seen.watch.tvm_backtrace,
        trusts_primitives=is_tuned,
    )
    kind = HangJudge if signature.kind == "hang" else Judge
    judge = kind(runner, criterion.requiring(NoNewHazards.beyond(outcome, signature)), seen.plain or outcome)
    if runner.options.signature:
        judge = judge.requiring(Mentions(runner.options.signature))
    if signature.is_unjudged or criterion.watch.run_hazards:
        judge, outcome = _looked_closer(judge, outcome)
    if seen.setting.mode == "fresh":
        judge = preloading.with_quickest_setting(judge, outcome)
    if not seen.is_steady:
        judge = with_measured_rate(judge, runner.input.text, known_failures=1)
        outcome = judge.reproduce(runner.input.text, judge.watching(Purpose.RECORD)) or outcome
        judge = judge.requiring(NoNewHazards.beyond(outcome, judge.signature))
    if kind is HangJudge:
        judge = _with_stall(judge)
    judge = judge.demanding(build=outcome.build)
    judge = judge.requiring(SameEnding.as_in(outcome, judge.failure(outcome) or judge.signature))
    return _case(judge if outcome.invalid else judge.requiring(Valid()), outcome)


def _case(judge: Judge, observed: Outcome) -> Case:
    script = Script(judge.runner.input.text, judge.facts(observed))
    return Case.starting_at(script, judge.requiring(NoNewMisuse()), observed)


def _looked_closer(judge: Judge, first: Outcome) -> tuple[Judge, Outcome]:
    """Values that must stay the same have to be seeded, and a crash at run time has hazards of its own."""
    outcome = judge.run(judge.runner.input.text, judge.watching(Purpose.RECORD))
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
    outcome = judge.run(runner.input.text, Purpose.RECORD.watch())
    if outcome.failures:
        identity = replace(criterion.signature.identity, stage=outcome.failures[0].stage)
        judge = judge.demanding(signature=Sighting(identity, step=outcome.failures[0].step))
    return _case(judge, outcome)
