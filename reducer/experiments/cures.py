"""The same bug has the same cures. A result that a cure of the input does not cure has drifted, whatever it prints.

Cures are not listed for the input, where each run is slow. The result is asked first, and only a change that fails to
cure the result is then tried on the input.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace

from reducer.experiments import twin
from reducer.experiments.table import Table
from reducer.judging.case import Case
from reducer.judging.judge import Guard, Judge
from reducer.judging.verdict import Answer, Verdict
from reducer.running.interpreter import Preload
from reducer.running.runner import Runner
from strategies import checks
from strategies.changes import questions, removals, variations
from strategies.changes.change import Change
from strategies.core.script import Script
from strategies.core.size import count_tokens

_STARTING = 120.0  # seconds that another build may need to load
_MOST_PLACES = 3  # at which one change is tried
_MOST_EARLIER, _LARGEST_EARLIER = 16, 2  # runs in search of an earlier twin, in a script so many times the result


def limit_on(good: Runner, judge: Judge) -> float:
    return good.options.timeout or judge.patience + _STARTING


def on_build(good: Runner, judge: Judge, script: Script) -> Verdict:
    """Under our hooks, which also see a failure that the script does not end in."""
    criterion = judge.criterion
    can_fork = criterion.setting.mode == "fork" and good.interpreter.can_fork(Preload(criterion.setting.prelude))
    setting = criterion.setting if can_fork else replace(criterion.setting, mode="fresh", head_start=())
    there = judge.under(replace(criterion, setting=setting, stall=None, has_facts=False, pinned=""), runner=good)
    text = checks.with_expected(script.text, script.facts) or script.text
    outcome = there.run(text, limit=limit_on(good, judge))
    verdict = there.criterion.verdict(outcome)
    if verdict.is_same or verdict.answer is Answer.OTHER or outcome.code:
        return Verdict(Answer.OTHER if verdict.passes else verdict.answer, outcome.summary)
    return verdict


def good_build(good: Runner) -> Guard:
    return Guard("--good", lambda judge, script: on_build(good, judge, script).passes)


def _is_mended(judge: Judge, script: Script) -> bool:
    text = checks.with_expected(script.text, script.facts) or script.text
    return not judge.run(text, judge.watching(facts=False, mend=True, audit=False, blame=False)).code


def _passes_without(name: str, judge: Judge, script: Script) -> bool:
    return judge.verdict(script.text, judge.watching(skip=name, facts=False)).passes


def _key(change: Change) -> tuple[str, str, str]:
    return change.what, change.was, change.name


def _settings(script: Script) -> list[Change]:
    return [*removals.of_settings(script), *variations.of_target(script)]


def _is_cured_by(change: Change, judge: Judge, script: Script) -> bool:
    same = [each for each in _settings(script) if _key(each) == _key(change)]
    return any(judge.verdict(each.text).passes for each in same[:_MOST_PLACES])


def _has_twin(change: Change, judge: Judge, script: Script) -> bool:
    others = itertools.chain(_settings(script), *variations.of(script), twin.mutations_of(script, None))
    same = (each for each in others if _key(each) == _key(change))
    return any(judge.verdict(each.text).passes for each in itertools.islice(same, _MOST_PLACES))


def keeping(change: Change) -> Guard:
    """That this change, which makes a twin, makes one of every later script."""
    return Guard(change.words, functools.partial(_has_twin, change))


def _failed_on_the_result(table: Table) -> Iterator[Guard]:
    case, signature = table.case, table.signature
    is_traced = (
        signature.comparison is not None and not signature.is_unjudged and signature.reference != "another build"
    )
    if is_traced and not _is_mended(case.judge, Script(table.text)):
        yield Guard("the reference's values", _is_mended)
    if signature.kind in ("hang", "test") or signature.is_unjudged:
        return
    settings = {_key(each) for each in _settings(case.script)}
    rows = [*table.rows("removal"), *table.rows("target")]
    for row in rows:
        # Another target has limits of its own, so failing there in another way shows nothing if there is a twin.
        is_telling = row.change.what != "target" or not table.curing("twin")
        is_uncured = row.verdict.is_same or (row.verdict.answer is Answer.OTHER and is_telling)
        if _key(row.change) in settings and is_uncured:
            yield Guard(row.change.words, functools.partial(_is_cured_by, row.change))
    if signature.running_pass and signature.stage == "build":
        (row,) = table.rows("skip", signature.running_pass)
        if row.verdict.answer in (Answer.SAME, Answer.OTHER):
            yield Guard(row.change.words, functools.partial(_passes_without, signature.running_pass))


def lost(table: Table, case: Case) -> tuple[Guard, int] | None:
    """A cure or a twin that the result has lost, and a step of its history that had it."""
    kept = {guard.name for guard in case.judge.guards}
    start = 1 if case.flat else 0
    if len(case.history) <= start + 1:
        return None
    first = case.history[start].script()
    for guard in _failed_on_the_result(table):
        if guard.name not in kept and not questions.catches(first) and guard.holds(case.judge, first):
            return guard, start
    if table.curing("twin") or kept or not case.script.facts.reaches_tvm:
        return None
    return _earlier_twin(table, case, start)


def _earlier_twin(table: Table, case: Case, start: int) -> tuple[Guard, int] | None:
    if (
        table.signature.kind in ("hang", "test")
        or table.signature.is_unjudged
        or case.judge.criterion.setting.mode != "fork"
    ):
        return None
    most = _LARGEST_EARLIER * count_tokens(case.script.text)
    index = next(
        i
        for i in range(start, len(case.history))
        if count_tokens(case.history[i].text) <= most or i == len(case.history) - 1
    )
    if index == len(case.history) - 1:
        return None
    script, has_step = case.history[index].script(), table.signature.last_step is not None
    others = itertools.chain(*variations.of(script), twin.mutations_of(script, None))
    if not questions.is_still_asked(script, script, may_lose_calls=has_step):
        return None
    fair = list(itertools.islice((each for each in others if twin.is_fair(script, each, has_step)), _MOST_EARLIER))
    for change, verdict in zip(fair, table.each(lambda each: case.judge.verdict(each.text), fair)):
        if verdict.passes:
            return keeping(change), index
    return None
