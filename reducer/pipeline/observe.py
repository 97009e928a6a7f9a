"""The first runs: what the input's failure is, and how candidates can be tested for it."""

from __future__ import annotations

import re
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from loguru import logger

from reducer.errors import BadInputError, NothingToReduceError
from reducer.inputs import drivers, imports
from reducer.judging.command_judge import CommandJudge, run_test
from reducer.judging.hang_judge import HangJudge, first_stall
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.signature import Signature
from reducer.running.job import Cancel, Watch
from reducer.running.runner import Runner

HEARTBEAT = 20.0
_FLAKY_TRIES = 12  # finds a failure that shows half the time, in all but one case in 4,000
_FRESH_TRIES = 10
_NAMING = Watch(facts=False)  # nothing of ours that could crash


@dataclass(frozen=True)
class Baseline:
    judge: Judge
    first: Outcome  # of a fresh process
    observed: Outcome | None  # a run that showed the failure, with all that flattening needs


def reducible(outcome: Outcome, pattern: str | None) -> Signature | None:
    """The failure to reduce: TVM's, a crash, a hang, or a check on TVM's results; or any that `pattern` names."""
    for failure in outcome.failures:
        if pattern:
            if failure.contains(pattern) and not _is_environmental(failure):
                return failure
        elif not _is_environmental(failure) and _concerns_tvm(failure, outcome):
            return failure
    return None


def _concerns_tvm(failure: Signature, outcome: Outcome) -> bool:
    checks_tvm = failure.name == "AssertionError" and bool(outcome.record.steps)
    return failure.kind != "exception" or failure.source == "tvm" or checks_tvm


def _is_environmental(failure: Signature) -> bool:
    return failure.name in ("ModuleNotFoundError", "ImportError")


def refusal(runner: Runner, outcome: Outcome) -> Exception:
    """Why an outcome holds nothing to reduce."""
    name, options = runner.input.path.name, runner.options
    if unreadable := re.search(f"{drivers.UNREADABLE}(.*)", outcome.output if outcome.code else ""):
        return BadInputError(f"{runner.input.path}: not a valid model: {unreadable[1]}")
    if not outcome.failures:
        if not outcome.code:
            return NothingToReduceError(f"{name} passes under {options.python}: there is nothing to reduce.")
        last = " ".join(outcome.output.strip().splitlines()[-1:])
        return NothingToReduceError(
            f"{name} exits with {outcome.code}, but with no crash or exception ({last[:200] or 'and no output'}). "
            "To reduce that, say what is interesting with --test."
        )
    failure = outcome.failures[0]
    if _is_environmental(failure):
        return NothingToReduceError(
            f"{name} cannot import what it needs in {options.python}: {failure.message.strip()[:300]}. "
            "Install it there, or name another interpreter with --python."
        )
    if _concerns_tvm(failure, outcome):
        return NothingToReduceError(
            f"{name} fails in another way than --signature {options.signature}:\n{failure.describe()}"
        )
    when = "outside TVM" if outcome.record.steps else "before it reaches TVM"
    hint = " It may need a higher --memory." if "emory" in failure.name + failure.message else ""
    return NothingToReduceError(
        f"{name} raises its own error {when}: {failure.name}: {failure.message.strip()[:300]}\n"
        f"Fix that first, or name it with --signature to reduce it all the same.{hint}"
    )


def _first_run(runner: Runner, pool: ThreadPoolExecutor, watch: Watch) -> Outcome:
    options, started = runner.options, time.monotonic()
    limit = options.timeout or (options.budget and options.budget + 60)
    future = pool.submit(runner.run, runner.input.text, "fresh", watch, timeout=limit, confined=False)
    while not wait([future], HEARTBEAT).done:
        hint = "" if options.timeout else " If it hangs, stop it and give --timeout SECONDS to reduce the hang."
        logger.info(f"The input is still running after {time.monotonic() - started:.0f} s.{hint}")
    if future.result().timed_out and not options.timeout:
        raise NothingToReduceError("The input did not finish within --budget. If it hangs, give --timeout SECONDS.")
    return future.result()


def first_failure(runner: Runner, pool: ThreadPoolExecutor) -> tuple[Outcome, Signature, Watch, bool]:
    """Run the input in a fresh process until it fails as wanted. The last item says whether that took luck."""
    pattern, text, watch = runner.options.signature, runner.input.text, _NAMING
    first = _first_run(runner, pool, watch)
    if pattern and not reducible(first, pattern) and first.failures and first.failures[0].kind == "signal":
        watch = replace(watch, tvm_backtrace=True)  # the user may have copied a name from TVM's own backtrace
        first = _first_run(runner, pool, watch)
    runner.writable += first.writes
    if signature := reducible(first, pattern):
        return first, signature, watch, False
    if not first.failures and not first.code and _fails_at_times(runner, pool, first):
        for _ in range(_FRESH_TRIES):
            again = runner.run(text, "fresh", watch, timeout=3 * first.seconds + 20, confined=False)
            runner.writable += again.writes
            if (signature := reducible(again, pattern)) and not again.timed_out:
                return again, signature, watch, True
    raise refusal(runner, first)


def _fails_at_times(runner: Runner, pool: ThreadPoolExecutor, first: Outcome) -> bool:
    """Forked runs are cheap enough to try a passing script again, for as long as two plain runs take."""
    if not runner.interpreter.can_fork():
        return False
    deadline, jobs = time.monotonic() + max(2 * first.seconds, 2), runner.options.jobs
    for _ in range(0, _FLAKY_TRIES, jobs):
        runs = pool.map(
            lambda _: runner.run(runner.input.text, "fork", _NAMING, timeout=3 * first.seconds + 20), range(jobs)
        )
        if any(reducible(outcome, runner.options.signature) and not outcome.timed_out for outcome in runs):
            return True
        if time.monotonic() > deadline:
            break
    return False


def establish(runner: Runner) -> Baseline:
    pool, cancel = ThreadPoolExecutor(runner.options.jobs + 1), Cancel()
    try:
        if runner.options.test:
            return _with_command(runner)
        early = pool.submit(_observe_early, runner, cancel)
        first, signature, watch, lucky = first_failure(runner, pool)
        seed = bool(signature.operands or (signature.comparison and signature.comparison.digest))
        kind = HangJudge if signature.kind == "hang" else Judge
        judge = kind(runner, signature, first, replace(watch, facts=True, seed=seed))
        judge.watch = replace(judge.watch, with_data=judge.facts(first).executes)
        judge.must_be_valid = False
        observed = _calibrate(judge, first, early, lucky)
        judge.must_be_valid = not (observed and observed.invalid)
        return Baseline(judge, first, observed)
    finally:
        cancel()
        pool.shutdown(wait=False)


def _observe_early(runner: Runner, cancel: Cancel) -> Outcome | None:
    """Overlaps the first fresh run. It is confined, since what the input writes is not known yet."""
    if not runner.interpreter.can_fork():
        return None
    timeout = runner.options.timeout
    return runner.run(
        runner.input.text,
        "fork",
        Watch(observe=True),
        timeout=timeout,
        stall=timeout and first_stall(timeout),
        cancel=cancel,
    )


def _calibrate(judge: Judge, first: Outcome, early: Future[Outcome | None], lucky: bool) -> Outcome | None:
    """Choose the quickest way of running that still shows the same failure; return an observed run."""
    runner, text = judge.runner, judge.runner.input.text
    observing = replace(judge.watch, observe=True)
    if judge.watch.seed:  # values that must stay the same have to be the same from run to run
        seeded = reducible(runner.run(text, "fresh", judge.watch, timeout=judge.patience), runner.options.signature)
        judge.signature = seeded or judge.signature
    if judge.signature.kind == "hang":
        judge.stall = first_stall(judge.patience)
    observed = early.result() if wait([early], judge.patience).done else None
    if not lucky and observed and observed.tvm == first.tvm and judge.failure(observed):
        return observed
    settings = "\n".join(imports.prelude(text))
    for mode, prelude in (
        ("fork", ""),
        *([("fork", f"import os, sys\n{settings}")] if settings else []),
        ("fresh", ""),
    ):
        runner.mode, runner.prelude = mode, prelude  # type: ignore[assignment]
        if mode == "fork" and not runner.interpreter.can_fork(prelude):
            continue
        if _works(judge, first, lucky):
            if mode == "fresh":
                logger.info(
                    "Preloading changes the failure, so each candidate runs in a fresh process. This is slower."
                )
            return judge.reproduce(text, observing)
    raise NothingToReduceError(
        f"{runner.input.path.name} failed once ({judge.signature.summary}), but not again. If it writes outside its "
        "folder from native code or a subprocess, allow that with --allow-write PATH."
    )


def _works(judge: Judge, first: Outcome, lucky: bool) -> bool:
    text = judge.runner.input.text
    once = judge.run(text, judge.watch)
    if once.in_hook:
        judge.watch = replace(judge.watch, facts=False)
        once = judge.run(text, judge.watch)
    if once.tvm != first.tvm and judge.runner.mode == "fork" and first.tvm:
        return False
    if judge.stall and not judge.failure(once):  # a slow step before the hang looks like one
        judge.stall = None
        once = judge.run(text, judge.watch)
    if judge.failure(once) and (judge.signature.kind == "hang" or judge.runner.mode == "fresh") and not lucky:
        return True
    failures = bool(judge.failure(once)) + judge.count_failures(text, _FLAKY_TRIES - 1)
    if failures:
        judge.rate = failures / (_FLAKY_TRIES + lucky)
        if judge.rate < 1:
            logger.info(f"The failure is flaky: {failures} of {_FLAKY_TRIES} runs. Candidates are repeated to match.")
    return failures > 0


def _with_command(runner: Runner) -> Baseline:
    first = run_test(runner, runner.input.text, runner.options.timeout, confined=False)
    if first.code or first.timed_out:
        said = " ".join(first.output.strip().splitlines()[-1:])[:200]
        ending = "exceeds --timeout" if first.timed_out else f"exits with {first.code}"
        raise NothingToReduceError(f"--test {ending} on the input itself; exit 0 must mean interesting. {said}".strip())
    runner.mode = "fork" if runner.interpreter.can_fork() else "fresh"
    judge = CommandJudge(runner, Signature("test", f"passes --test {runner.options.test}"), first, Watch())
    observed = runner.run(runner.input.text, watch=Watch(observe=True), timeout=judge.patience, confined=False)
    runner.writable += observed.writes
    if run_test(runner, runner.input.text, judge.patience).code:
        raise NothingToReduceError(
            "--test accepts the input only when it may write anywhere. Let it write to the current folder or "
            "$TMPDIR, or name its files with --allow-write PATH."
        )
    if observed.failures:
        judge.signature = replace(judge.signature, step=observed.failures[0].step, stage=observed.failures[0].stage)
    judge.must_be_valid = False
    return Baseline(judge, first, observed)
