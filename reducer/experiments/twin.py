"""The twin: the script with one small change, under which it passes. It shows the trigger.

It still goes through the step that failed, and still makes its check.
"""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Callable, Iterator

from reducer.experiments.experiment import Experiment
from reducer.experiments.table import Kind, Table
from reducer.formatting import formatted
from reducer.judging.outcome import Outcome
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.protocol import TENSORS, Hazards, Raised, Tested
from strategies import checks
from strategies.changes import distance, questions
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.grades import Grade, grade_of
from strategies.changes.neighbours import MUTATIONS, SETTINGS, neighbours_of
from strategies.core.script import Script

_MOST_MADE, _MOST_TRIED, _MOST_OF_LOWER_GRADES, _MOST_SLOW = 200, 40, 8, 4
_BATCH = 4  # mutations that are run side by side


def likeliest(table: Table) -> list[Experiment]:
    """Return the first twin that passes under our hooks, if there is one, without waiting for its fresh process."""
    rows = (Experiment("twin", change, _under_our_hooks(table, change)) for change in _begun(table)[0])
    return [row for row in rows if row.verdict.passes]


def _begun(table: Table) -> tuple[list[ScriptChange], Iterator[ScriptChange]]:
    """Return the changes up to the likeliest twin, and those that follow."""

    def begin() -> tuple[list[ScriptChange], Iterator[ScriptChange]]:
        first, rest = [], _changes(table)
        for change in rest:
            first.append(change)
            if _under_our_hooks(table, change).passes:
                break
        return first, rest

    return table.once("first twins", begin)


def _changes(table: Table) -> Iterator[ScriptChange]:
    """Yield the changes that have passed under our hooks. The best grade comes first, and in it the cheapest."""
    if table.signature.kind == "test":
        return
    script, has_step = table.case.script, table.signature.last_step is not None
    known = [] if table.signature.is_unjudged else [*_varied(table), *_from_the_search(table)]
    grades = {change: grade(script, change, has_step) for change in known}
    mutations = _mutations(table)
    for wanted in Grade:
        yield from (change for change in known if grades[change] is wanted)
        yield from _passing(table, mutations, wanted)


def grade(script: Script, change: ScriptChange, has_step: bool) -> Grade | None:
    """Return None for a change that cannot be a twin."""
    if not distance.is_near(script.text, change.text):
        return None
    if not questions.is_still_asked(script, Script(change.text), may_lose_calls=has_step):
        return None
    return grade_of(script, change)


def _is_slow(table: Table) -> bool:
    return table.signature.kind == "hang" or table.case.judge.criterion.setting.mode != "fork"


def _varied(table: Table) -> list[ScriptChange]:
    """An option that the failure needs says most, and a size of 1 least, since it may leave nothing to compute."""
    rows = [*table.curing("removal"), *([] if _is_slow(table) else table.curing("variation"))]
    return [
        row.change for row in sorted(rows, key=lambda row: (row.change.aspect not in SETTINGS, row.change.name == "1"))
    ]


def _from_the_search(table: Table) -> Iterator[ScriptChange]:
    text = table.case.script.text
    near = [each for each in list(table.case.judge.cache.passing) if distance.is_near(text, each)]
    for each in sorted(near, key=lambda each: distance.between(text, each)):
        if distance.changes_one_line(text, each):
            yield ScriptChange(Aspect.TEXT, "an edit", distance.in_words(text, each), each)


def _mutations(table: Table) -> Callable[[], Iterator[tuple[ScriptChange, Grade | None]]]:
    """Return a function that goes through the mutations with their grades. Each is made once, when it is needed."""
    script, judge = table.case.script, table.case.judge
    has_step = table.signature.last_step is not None
    failing = judge.latest_outcome(table.text)
    checks = [event.check for event in (failing.all(Raised) if failing else []) if event.check]
    values = {value for check in checks for value in check.values}
    most = _MOST_MADE if questions.is_still_asked(script, script, may_lose_calls=has_step) else 0
    every = itertools.islice(neighbours_of(script, MUTATIONS, for_twin=True, checked_values=values), most)
    wanted = itertools.takewhile(lambda _: not (judge.cancel and judge.cancel.requested), every)
    (graded,) = itertools.tee(((change, grade(script, change, has_step)) for change in wanted), 1)
    return lambda: copy.copy(graded)


def _passing(
    table: Table, mutations: Callable[[], Iterator[tuple[ScriptChange, Grade | None]]], wanted: Grade
) -> Iterator[ScriptChange]:
    most = _MOST_SLOW if _is_slow(table) else _MOST_TRIED if wanted is Grade.PROPERTY else _MOST_OF_LOWER_GRADES
    chosen = itertools.islice((change for change, found in mutations() if found is wanted), most)
    while batch := list(itertools.islice(chosen, min(_BATCH, table.case.judge.runner.options.jobs))):
        outcomes = table.each(lambda change: _outcome(table, change), batch)
        yield from (change for change, outcome in zip(batch, outcomes) if not outcome.code and not outcome.failures)


def _outcome(table: Table, change: ScriptChange) -> Outcome:
    return table.once(("twin", change.text), lambda: table.case.judge.run(change.text))


def text_of(table: Table, change: ScriptChange) -> str:
    """As it is delivered. Empty where its expected value cannot be written out."""
    facts = table.case.judge.facts(_outcome(table, change))
    text = checks.with_expected(change.text, facts)
    return formatted(text) if text else ""


def _verdict(table: Table, change: ScriptChange) -> Verdict:
    found = _under_our_hooks(table, change)
    return table.case.judge.plain_verdict(text_of(table, change)) if found.passes else found


def _under_our_hooks(table: Table, change: ScriptChange) -> Verdict:
    return table.once(("judged twin", change), lambda: _judged(table, change))


def _judged(table: Table, change: ScriptChange) -> Verdict:
    judge, outcome = table.case.judge, _outcome(table, change)
    found = judge.criterion.verdict(outcome)
    if found.passes and judge.criterion.repeats > 1:
        found = judge.verdict(change.text, judge.watching())
    if not found.passes:
        return found
    if not _reaches(table, outcome):
        return Verdict(Answer.INVALID, "it does not go through the step that failed")
    if _hazards(outcome) - _hazards(judge.latest_outcome(table.text)):
        return Verdict(Answer.INVALID, "it has a hazard that repro.py has not")
    text = text_of(table, change)
    if not text or not distance.is_near(table.text, text) or not _attachments(text) <= _attachments(table.text):
        return Verdict(Answer.INVALID, "written out, it is too far from repro.py")
    return found


def _hazards(outcome: Outcome | None) -> set[str]:
    return {hazard.kind for event in (outcome.all(Hazards) if outcome else ()) for hazard in event.found}


def _attachments(text: str) -> set[str]:
    constants = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    return {each for each in constants if isinstance(each, str) and each.startswith(f"{TENSORS}/")}


def _reaches(table: Table, outcome: Outcome) -> bool:
    signature = table.signature
    if any(not session.passed for session in outcome.all(Tested)):
        return False
    kinds = {step.kind for step in outcome.record.steps.values()}
    if signature.stage == "passes" and signature.running_pass:
        return signature.running_pass in outcome.passes
    if signature.breach and signature.breach.rule != "same structure" and signature.breach.guilty:
        return signature.breach.guilty in outcome.passes
    if signature.stage == "primitive" and table.inspected and signature.step in table.inspected.record.steps:
        failed = getattr(table.inspected.record.steps[signature.step], "function", "")
        return any(getattr(step, "function", "") == failed for step in outcome.record.steps.values())
    return not signature.stage or signature.stage in kinds


KIND = Kind(lambda table: itertools.chain(*_begun(table)), _verdict, is_enough=lambda found: found.passes)
