"""The fourth stage: give a fresh process with no hooks the last word on the script that is to be delivered."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from reducer.cancel import Cancel
from reducer.errors import BudgetError, LateError, NothingToReduceError
from reducer.experiments.registry import KINDS
from reducer.experiments.table import Table
from reducer.formatting import formatted
from reducer.judging.case import Case
from reducer.judging.judge import Judge
from reducer.judging.lessons import FailsAfresh
from reducer.pipeline import drift, needs, stand_ins
from reducer.pipeline.observe import with_measured_rate
from reducer.pipeline.reduce import reduce
from reducer.search.rollback import roll_back
from reducer.search.shrinking import SearchContext
from strategies import checks
from strategies.core.script import Script

TRIALS = 10  # runs of the result from which its rate is told, and a flaky failure that passed for steady is found
_COSTLY_TRIALS = 2
_CHEAP = 0.6  # seconds; so many runs of that length take less than a fresh one


@dataclass(frozen=True)
class Verified:
    table: Table  # its case has a judge with only the files and arguments that the script needs
    failures: int
    trials: int
    is_late: bool  # the search was cut short


class _FlakyError(Exception):
    """The search trusted single runs, and should not have."""


def verify(case: Case, context: SearchContext, meanwhile: Callable[[Table], None]) -> Verified:
    """Where the script does not hold, the search goes on from the last one that does.

    `meanwhile` may begin experiments on a script before its fresh run has ended. They are cancelled if that fails.
    """
    while True:
        context.on_activity("verifying", "")
        case = stand_ins.in_script(case.with_judge(deadline=math.inf), context)
        text = deliverable(case.judge, case.script)
        context.on_keep(case, text)
        cancel = Cancel()
        try:
            found = _confirmed(case, text, context, cancel, meanwhile)
        except _FlakyError:
            cancel()
            found = replace(case, judge=with_measured_rate(case.judge, text, known_failures=0))
        if isinstance(found, Verified):
            return found
        cancel()
        context.on_keep(found, deliverable(found.judge, found.script))
        case = found
        if not context.is_late:
            case = reduce(case.with_judge(deadline=context.deadline), context)


def _rolled_back(case: Case, context: SearchContext) -> Case:
    """The quick test is misled by preloading, by luck, or by a hang that ends after all."""
    if len(case.history) == 1 and context.is_late:
        raise BudgetError("--budget ran out before any script could be verified. Give it more time.")
    if len(case.history) == 1:
        raise NothingToReduceError("The input fails under our hooks, but not in the same way without them.")
    earlier = roll_back(case, FailsAfresh(), is_late=lambda: context.is_late)
    if case.flat and not earlier.flat:
        context.degradations.add("flattening", "the flattened script does not fail alike in a fresh process")
    return earlier


def deliverable(judge: Judge, script: Script) -> str:
    """Return the script formatted, and with its expected value written out."""
    text = checks.with_expected(script.text, script.facts)
    if text is None and (stored := judge.reproduce(script.text, judge.watching(store=str(judge.runner.tensors)))):
        text = checks.with_expected(script.text, stored.facts)
    return formatted(text or script.text)


def _confirmed(
    case: Case, text: str, context: SearchContext, cancel: Cancel, meanwhile: Callable[[Table], None]
) -> Verified | Case:
    """Or else the case from which the search has to go on."""
    is_late = context.is_late
    if is_late:
        judge = needs.as_recorded(case.judge, text)
    else:
        judge = stand_ins.in_arguments(needs.with_least_setting(case.judge, text), text)
    pool = ThreadPoolExecutor(1)
    plain = pool.submit(judge.confirm, text, cancel)
    pool.shutdown(wait=False)
    hooked = judge.latest_outcome(text) if judge.signature.kind not in ("hang", "test") else None
    asked = replace(case, judge=judge).with_judge(
        cancel=cancel, deadline=context.end, on_other=lambda _text, _outcome: None
    )
    table = Table(asked, text, (hooked and judge.failure(hooked)) or judge.signature, KINDS)
    failures, trials = (0, 0) if is_late else _count(judge, text)
    with contextlib.suppress(LateError):  # this is known long before the fresh run ends, and makes that needless
        if (failures or not trials) and (earlier := drift.undone(case, table, context)):
            return earlier
    meanwhile(table)
    if plain.result() is None:
        cancel()
        return _rolled_back(case, context)
    with contextlib.suppress(LateError):
        if looser := drift.loosened(case, table, context):
            return looser
    if judge.criterion.rate >= 1:  # otherwise that run was repeated until it failed, and would bias the count
        failures, trials = failures + 1, trials + 1
    return Verified(table, failures, trials if failures else 0, context.is_late)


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
