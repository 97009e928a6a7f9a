"""The trigger as a rule: what the variations of the result support."""

from __future__ import annotations

import collections

from reducer.experiments.experiment import Evidence
from reducer.findings.subject import Subject
from reducer.judging.verdict import Answer
from reducer.result import Trigger


def find(subject: Subject) -> Trigger:
    signature = subject.result.signature
    is_slow = signature.kind in ("hang", "test") or subject.judge.criterion.setting.mode != "fork"
    if is_slow or signature.is_unjudged or subject.result.status == "budget":
        return Trigger()
    rows = subject.table.rows("variation")
    decided = collections.defaultdict(list)
    for row in rows:
        if row.verdict.is_same or row.verdict.passes:
            decided[row.change.what, row.change.was].append(row)
    rules = []
    for (what, was), group in decided.items():
        outcomes = {was: True, **{row.change.name: row.verdict.is_same for row in group}}
        rules.append(Evidence(rule(what, outcomes), tuple(group)))
    return Trigger(tuple(row for row in rows if row.verdict.answer is not Answer.INVALID), tuple(rules))


def rule(what: str, outcomes: dict[str, bool]) -> str:
    """`outcomes` says for each value tried whether the script fails with it."""
    is_numeric = all(value.isdigit() for value in outcomes)
    values = sorted(outcomes, key=int) if is_numeric else list(outcomes)
    failing, passing = ([value for value in values if outcomes[value] is fails] for fails in (True, False))
    if not passing:
        return f"It fails for each {what} tried ({', '.join(failing)})."
    if is_numeric and min(len(failing), len(passing)) > 1:
        for factor in range(2, 9):
            if all(outcomes[value] == bool(int(value) % factor) for value in values):
                return f"It fails for each {what} tried that is no multiple of {factor} ({', '.join(failing)})."
    return f"It fails for the {what} {', '.join(failing)}, and passes for {', '.join(passing)}."
