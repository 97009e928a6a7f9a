"""The twin: the script with one small change, under which it passes. It shows that the script is valid.

It still goes through the step that failed, and still makes its check.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator

from reducer.experiments.table import Kind, Table
from reducer.formatting import formatted
from reducer.judging.outcome import Outcome
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.protocol import TENSORS, Raised
from strategies import checks
from strategies.changes import distance, questions
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.neighbours import MUTATIONS, neighbours_of
from strategies.core.script import Script

_MOST_MADE, _MOST_TRIED, _MOST_SLOW = 200, 40, 4
_BATCH = 4  # mutations that are run side by side


def changes(table: Table) -> Iterator[ScriptChange]:
    """Yield the changes that have passed under our hooks, and first the ones that cost no further run."""
    if table.signature.kind == "test":
        return
    seen = set()
    every = itertools.chain(_varied(table), _from_the_search(table), _mutated(table))
    if table.signature.is_unjudged:  # only a mutation is known to leave alone what the check expects
        every = itertools.chain(_mutated(table))
    for change in every:
        if change.text not in seen and is_fair(table.case.script, change, table.signature.last_step is not None):
            seen.add(change.text)
            yield change


def is_fair(script: Script, change: ScriptChange, has_step: bool) -> bool:
    if not distance.is_near(script.text, change.text):
        return False
    return questions.is_still_asked(script, Script(change.text), may_lose_calls=has_step)


def _is_slow(table: Table) -> bool:
    return table.signature.kind == "hang" or table.case.judge.criterion.setting.mode != "fork"


def _varied(table: Table) -> Iterator[ScriptChange]:
    if not _is_slow(table):
        yield from (row.change for row in table.curing("variation"))
    curing = [row.change for row in table.curing("removal")]
    yield from sorted(curing, key=lambda change: change.aspect is Aspect.OPERATOR)  # the settings say more


def _from_the_search(table: Table) -> Iterator[ScriptChange]:
    text = table.case.script.text
    near = [each for each in list(table.case.judge.cache.passing) if distance.is_near(text, each)]
    for each in sorted(near, key=lambda each: distance.between(text, each)):
        yield ScriptChange(Aspect.TEXT, "an edit", distance.in_words(text, each), each)


def _mutated(table: Table) -> Iterator[ScriptChange]:
    script, judge = table.case.script, table.case.judge
    has_step = table.signature.last_step is not None
    if not questions.is_still_asked(script, script, may_lose_calls=has_step):  # then no change of it is
        return
    failing = judge.latest_outcome(script.text)
    values = {
        value for event in (failing.all(Raised) if failing else []) if event.check for value in event.check.values
    }
    every = itertools.islice(neighbours_of(script, MUTATIONS, for_twin=True, checked_values=values), _MOST_MADE)
    wanted = itertools.takewhile(lambda _: not (judge.cancel and judge.cancel.requested), every)
    fair = (each for each in wanted if is_fair(script, each, has_step))
    chosen = itertools.islice(fair, _MOST_SLOW if _is_slow(table) else _MOST_TRIED)
    while batch := list(itertools.islice(chosen, min(_BATCH, judge.runner.options.jobs))):
        outcomes = table.each(lambda change: _outcome(table, change), batch)
        yield from (change for change, outcome in zip(batch, outcomes) if not outcome.code and not outcome.failures)


def _outcome(table: Table, change: ScriptChange) -> Outcome:
    return table.once(("twin", change.text), lambda: table.case.judge.run(change.text))


def text_of(table: Table, change: ScriptChange) -> str:
    """As it is delivered. Empty where its expected value cannot be written out."""
    facts = table.case.judge.facts(_outcome(table, change))
    text = checks.with_expected(change.text, facts)
    return formatted(text) if text else ""


def verdict(table: Table, change: ScriptChange) -> Verdict:
    judge, outcome = table.case.judge, _outcome(table, change)
    found = judge.criterion.verdict(outcome)
    if found.passes and judge.criterion.repeats > 1:
        found = judge.verdict(change.text, judge.watching())
    if not found.passes:
        return found
    if not _reaches(table, outcome):
        return Verdict(Answer.INVALID, "it does not go through the step that failed")
    text = text_of(table, change)
    if not text or not distance.is_near(table.text, text) or not _attachments(text) <= _attachments(table.text):
        return Verdict(Answer.INVALID, "written out, it is too far from repro.py")
    return judge.plain_verdict(text)


def _attachments(text: str) -> set[str]:
    constants = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    return {each for each in constants if isinstance(each, str) and each.startswith(f"{TENSORS}/")}


def _reaches(table: Table, outcome: Outcome) -> bool:
    signature = table.signature
    kinds = {step.kind for step in outcome.record.steps.values()}
    if signature.stage == "passes" and signature.running_pass:
        return signature.running_pass in outcome.passes
    if signature.breach and signature.breach.rule != "same structure" and signature.breach.guilty:
        return signature.breach.guilty in outcome.passes
    if signature.stage == "primitive" and table.inspected and signature.step in table.inspected.record.steps:
        failed = getattr(table.inspected.record.steps[signature.step], "function", "")
        return any(getattr(step, "function", "") == failed for step in outcome.record.steps.values())
    return not signature.stage or signature.stage in kinds


KIND = Kind(changes, verdict, is_enough=lambda found: found.passes)
