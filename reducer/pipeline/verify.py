"""The fourth stage: give a fresh process with no hooks the last word on the script that is to be delivered."""

from __future__ import annotations

import ast
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from reducer.formatting import formatted
from reducer.judging.judge import Judge
from reducer.judging.signature import Signature
from reducer.pipeline import needs
from strategies import checks
from strategies.core.script import Script

TRIALS = 10  # runs of the result from which its rate is told, and a flaky failure that passed for steady is found
_COSTLY_TRIALS = 2
_CHEAP = 0.6  # seconds; so many runs of that length fit beside the fresh one


@dataclass(frozen=True)
class Verified:
    judge: Judge  # with only the files and arguments that the script needs
    signature: Signature  # in the words of this script
    failures: int
    trials: int


class FlakyError(Exception):
    """The search trusted single runs, and should not have."""


def deliverable(judge: Judge, script: Script) -> str:
    """Formatted, with the expected value written out, and with no secret that the failure can do without."""
    text = checks.with_expected(script.text, script.facts)
    if text is None and (stored := judge.reproduce(script.text, judge.watching(store=str(judge.runner.tensors)))):
        text = checks.with_expected(script.text, stored.facts)
    text = formatted(text or script.text)
    masked = judge.runner.secrets.masked(text)
    return masked if masked != text and _parses(masked) and judge.reproduce(masked) else text


def _parses(text: str) -> bool:
    try:
        ast.parse(text)
    except SyntaxError:
        return False
    return True


def verify(judge: Judge, text: str, is_late: bool) -> Verified | None:
    """None where the script does not fail alike in a fresh process."""
    judge = needs.as_recorded(judge, text) if is_late else needs.with_least_setting(judge, text)
    pool = ThreadPoolExecutor(1)
    plain = pool.submit(judge.confirm, text)
    pool.shutdown(wait=False)
    hooked = judge.reproduce(text) if judge.signature.kind not in ("hang", "test") else None
    failures, trials = (0, 0) if is_late else _count(judge, text)
    if plain.result() is None:
        return None
    if judge.criterion.rate >= 1:  # otherwise that run was repeated until it failed, and would bias the count
        failures, trials = failures + 1, trials + 1
    return Verified(judge, (hooked and judge.failure(hooked)) or judge.signature, failures, trials if failures else 0)


def can_pass(judge: Judge, script: Script, text: str) -> bool:
    """Whether an assertion whose expected value we wrote holds once TVM's results are replaced by the reference's."""
    if not script.facts.compares_values or not checks.has_placeholder(script.text):
        return True
    return not judge.run(text, judge.watching(facts=False, mend=True, audit=False)).code


def _count(judge: Judge, text: str) -> tuple[int, int]:
    if judge.criterion.rate < 1:
        failures, trials = judge.count_failures(text, TRIALS), TRIALS
        while not failures and trials < 2 * judge.criterion.repeats:  # a rare failure needs more runs to have a rate
            failures, trials = judge.count_failures(text, TRIALS), trials + TRIALS
        return failures, trials
    if judge.signature.kind in ("hang", "test") or judge.criterion.setting.mode != "fork":
        return 0, 0
    trials = TRIALS - 1 if judge.latest_seconds < _CHEAP else _COSTLY_TRIALS
    failures = judge.count_failures(text, trials)
    # With no failure at all it is not flaky but wrong, which the fresh run will find.
    if failures < trials and (failures or judge.count_failures(text, TRIALS)):
        raise FlakyError
    return failures, trials
