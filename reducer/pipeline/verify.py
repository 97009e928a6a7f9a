"""Give a fresh process the last word on a result. That takes seconds, so the report's runs are made beside it."""

from __future__ import annotations

import dataclasses
from concurrent.futures import ThreadPoolExecutor

from reducer.degradation import tolerating
from reducer.findings import controls, other_builds, pass_repro
from reducer.formatting import formatted
from reducer.judging.command_judge import command_of
from reducer.judging.judge import Judge
from reducer.judging.shrinking import Shrinking
from reducer.pipeline import needs
from reducer.result import PassRepro, Result
from strategies import ingredients
from strategies.core.script import Script
from strategies.core.size import measure

FLAKY_TRIALS = 10  # runs of the result from which its rate is told, and a flaky failure that passed for steady is found
_COSTLY_TRIALS = 2
_CHEAP = 1.0  # seconds; so many runs of that length fit beside the fresh one


class FlakyError(Exception):
    """The search trusted single runs, and should not have."""


def verify(shrinking: Shrinking, script: Script, original: Script, result: Result) -> bool:
    """Fill in `result`. False where the script does not fail alike in a fresh process."""
    judge = shrinking.judge
    result.repro = formatted(script.text)
    extent = measure(Script(result.repro))
    result.after = dataclasses.replace(result.after, lines=extent.lines, tokens=extent.tokens)
    judge.setting = needs.least_setting(judge, result.repro)
    pool = ThreadPoolExecutor(1)
    plain = pool.submit(judge.confirm, result.repro)
    pool.shutdown(wait=False)
    _describe(judge, script, original, result)
    if result.status == "budget":
        result.pass_repro = PassRepro(reason="--budget ran out")
    else:
        _count(judge, result)
        _investigate(shrinking, script, result)
    result.verified = plain.result() is not None
    if judge.rate >= 1:  # otherwise that run was repeated until it failed, and would bias the count
        result.failures, result.trials = result.failures + 1, result.trials + 1
    return result.verified


def _describe(judge: Judge, script: Script, original: Script, result: Result) -> None:
    result.signature = judge.instances.get(script.text, result.signature)
    result.needs = [entry.name for entry in judge.setting.beside or ()]
    result.arguments = list(judge.setting.arguments or ())
    if judge.runner.options.test:
        result.script_name, result.test = command_of(judge.runner)
    result.environment = other_builds.environment(judge.runner)
    remaining = ingredients.options(script.facts.context)
    result.irrelevant = [each for each in ingredients.options(original.facts.context) if each not in remaining]
    with tolerating("the list of operators"):
        result.ingredients = sorted(ingredients.vocabulary(script))


def _count(judge: Judge, result: Result) -> None:
    is_slow = judge.signature.kind in ("hang", "test") or judge.runner.mode == "fresh"
    steady = 0 if is_slow else FLAKY_TRIALS - 1 if judge.latest_seconds < _CHEAP else _COSTLY_TRIALS
    result.trials = FLAKY_TRIALS if judge.rate < 1 else steady
    result.failures = judge.count_failures(result.repro, result.trials)
    if judge.rate < 1 or result.failures == result.trials:
        return
    # With no failure at all it is not flaky but wrong, which the fresh run will find.
    if failures := result.failures + judge.count_failures(result.repro, FLAKY_TRIALS - result.trials):
        judge.rate = failures / FLAKY_TRIALS
        judge.rejected.clear()
        raise FlakyError(f"The failure is flaky: {failures} of {FLAKY_TRIALS} runs.")


def _investigate(shrinking: Shrinking, script: Script, result: Result) -> None:
    judge = shrinking.judge
    inspected = pass_repro.inspect(judge, result.repro) if judge.signature.stage or judge.signature.comparison else None
    if inspected:
        result.ill_formed_after = inspected.ill_formed_after
        result.target = next((step.target for step in inspected.record.steps.values() if step.target), "")
        result.target = result.target.removeprefix("tvm.target.Target(").removesuffix(")").strip("'")
    result.pass_repro = PassRepro(reason="tvm-reduce failed while making it")
    with tolerating("repro_pass.py"):
        result.pass_repro = pass_repro.descend(shrinking, script, inspected)
    with tolerating("the controls"):
        result.controls = controls.run(judge, script)
    result.other_builds = [other_builds.try_on(python, judge, result.repro) for python in judge.runner.options.also_on]
