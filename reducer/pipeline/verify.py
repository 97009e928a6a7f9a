"""The fourth stage: give a fresh process with no hooks the last word on the script that is to be delivered."""

from __future__ import annotations

import ast
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from reducer.errors import NothingToReduceError
from reducer.formatting import formatted
from reducer.judging.case import Case
from reducer.judging.judge import Judge
from reducer.judging.shrinking import Terms, back_out
from reducer.judging.sighting import Sighting
from reducer.pipeline import needs
from reducer.pipeline.observe import with_measured_rate
from reducer.pipeline.reduce import reduce
from strategies import checks
from strategies.core.script import Script

TRIALS = 10  # runs of the result from which its rate is told, and a flaky failure that passed for steady is found
_COSTLY_TRIALS = 2
_CHEAP = 0.6  # seconds; so many runs of that length fit beside the fresh one


@dataclass(frozen=True)
class Verified:
    case: Case  # its judge has only the files and arguments that the script needs
    text: str  # of repro.py
    signature: Sighting  # in the words of this script
    failures: int
    trials: int
    is_late: bool  # the search was cut short


class _FlakyError(Exception):
    """The search trusted single runs, and should not have."""


def verify(case: Case, terms: Terms) -> Verified:
    """Where the script does not hold, the search goes on from the last one that does."""
    while True:
        terms.on_activity("verifying", "")
        case = replace(case, judge=replace(case.judge, deadline=math.inf))
        text = deliverable(case.judge, case.script)
        terms.on_keep(case, text)
        try:
            if verified := _confirmed(case, text, terms.is_late):
                return verified
            case = _backed_out(case, terms)
        except _FlakyError:
            case = replace(case, judge=with_measured_rate(case.judge, text, known_failures=0))
        if not terms.is_late:
            case = reduce(case, terms)


def _backed_out(case: Case, terms: Terms) -> Case:
    earlier = back_out(case, terms)
    if earlier is None:
        raise NothingToReduceError("The input fails under our hooks, but not in the same way without them.")
    if len(earlier.history) == 1 and earlier.flat:
        terms.degradations.add("flattening", "the flattened script does not fail alike in a fresh process")
        earlier = earlier.from_source()
    terms.on_keep(earlier, deliverable(earlier.judge, earlier.script))
    return earlier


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


def _confirmed(case: Case, text: str, is_late: bool) -> Verified | None:
    """None where the script does not fail alike in a fresh process."""
    judge = needs.as_recorded(case.judge, text) if is_late else needs.with_least_setting(case.judge, text)
    pool = ThreadPoolExecutor(1)
    plain = pool.submit(judge.confirm, text)
    pool.shutdown(wait=False)
    hooked = judge.reproduce(text) if judge.signature.kind not in ("hang", "test") else None
    failures, trials = (0, 0) if is_late else _count(judge, text)
    if plain.result() is None:
        return None
    if judge.criterion.rate >= 1:  # otherwise that run was repeated until it failed, and would bias the count
        failures, trials = failures + 1, trials + 1
    signature = (hooked and judge.failure(hooked)) or judge.signature
    return Verified(replace(case, judge=judge), text, signature, failures, trials if failures else 0, is_late)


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
        raise _FlakyError
    return failures, trials
