"""The same bug has the same cures. A result that a cure of the input does not cure has drifted, whatever it prints.

Cures are not listed for the input, where each run is slow. The result is asked first, and only a change that fails to
cure the result is then tried on the input.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from reducer.experiments import skips, twin
from reducer.experiments.table import Table
from reducer.judging.case import Case
from reducer.judging.lessons import (
    CuredBy,
    FailsAfresh,
    Lesson,
    NeedsWrongOperator,
    NeverEdit,
    PassesWithoutPass,
    PassesWithRightValues,
)
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.requirements import SameFault
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer
from reducer.probe.protocol import Work
from strategies.changes import questions
from strategies.changes.change import Aspect
from strategies.changes.grades import Grade
from strategies.changes.neighbours import MUTATIONS, SETTINGS, VARIATIONS, neighbours_of
from strategies.core.script import Script
from strategies.core.size import count_tokens

_MOST_EARLIER, _LARGEST_EARLIER = 16, 2  # runs in search of an earlier twin, in a script so many times the result


def lost(table: Table, case: Case) -> tuple[Lesson, int] | None:
    """Return a cure or a twin that the result has lost, and the index of a step of its history that had it."""
    kept = case.judge.criterion.without(NeverEdit, FailsAfresh).all(Lesson)
    start = 1 if case.flat else 0
    if len(case.history) <= start + 1:
        return None
    first = case.back_at(start)
    for cure in _failed_on_the_result(table):
        if cure not in kept and not questions.catches(first.script) and cure.holds(first.judge, first.script):
            return cure, start
    if twin.likeliest(table) or kept or not case.script.facts.reaches_tvm:
        return None
    return _earlier_twin(table, case, start)


def _failed_on_the_result(table: Table) -> Iterator[Lesson]:
    case, signature = table.case, table.signature
    for fault in case.judge.criterion.all(SameFault):
        lesson = NeedsWrongOperator(fault.name) if fault.work == "converter" else PassesWithoutPass(fault.name)
        if fault.work != "call" and not lesson.holds(case.judge, case.script):
            yield lesson
    is_traced = signature.comparison and not signature.is_unjudged and signature.reference != "another build"
    if is_traced and not PassesWithRightValues().holds(case.judge, Script(table.text)):
        yield PassesWithRightValues()
    if signature.kind in ("hang", "test") or signature.is_unjudged:
        return
    for row in [*table.rows("removal"), *table.rows("target")]:
        # Another target has limits of its own, so failing there in another way shows nothing if there is a twin.
        is_telling = row.change.aspect is not Aspect.TARGET or not twin.likeliest(table)
        is_uncured = row.verdict.is_same or (row.verdict.answer is Answer.OTHER and is_telling)
        is_setting = row.change.aspect in (*SETTINGS, Aspect.TARGET)
        if is_uncured if is_setting else _is_neighbouring_bug(signature, row.verdict.sighting):
            yield CuredBy.change(row.change)
    if signature.running_pass and signature.stage == "build":
        row = skips.of_step(table, Work("pass", signature.running_pass))
        if row.verdict.answer in (Answer.SAME, Answer.OTHER):
            yield PassesWithoutPass(signature.running_pass)


def _is_neighbouring_bug(signature: Sighting, other: Sighting | None) -> bool:
    """Return whether a neighbour fails in the same pass for another reason, whose trigger the search may have made."""
    if other is None or not signature.running_pass or other.running_pass != signature.running_pass:
        return False
    return not is_same_failure(signature, other, Relation.OTHER_INPUT)


def _earlier_twin(table: Table, case: Case, start: int) -> tuple[Lesson, int] | None:
    signature = table.signature
    if signature.kind in ("hang", "test") or signature.is_unjudged or case.judge.criterion.setting.mode != "fork":
        return None
    most = _LARGEST_EARLIER * count_tokens(case.script.text)
    small = (index for index in range(start, len(case.history) - 1) if count_tokens(case.history[index].text) <= most)
    index = next(small, None)
    if index is None:
        return None
    script, has_step = case.history[index].script(), signature.last_step is not None
    if not questions.is_still_asked(script, script, may_lose_calls=has_step):
        return None
    others = itertools.chain(neighbours_of(script, VARIATIONS), neighbours_of(script, MUTATIONS, for_twin=True))
    fair = list(
        itertools.islice(
            (each for each in others if twin.grade(script, each, has_step) is Grade.PROPERTY), _MOST_EARLIER
        )
    )
    for change, verdict in zip(fair, table.each(lambda each: case.judge.verdict(each.text), fair)):
        if verdict.passes:
            return CuredBy.change(change), index
    return None
