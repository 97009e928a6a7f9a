"""The operators and options that the result uses."""

from __future__ import annotations

from reducer.findings.subject import Subject
from strategies.changes import ingredients


def find(subject: Subject) -> list[str]:
    """As a run reports them, so that they can be compared with another input's however that one is spelt."""
    run, first = subject.inspected, subject.case.observed
    used = {*run.operators, *run.traits} if run else set()
    kept = used & {*first.operators, *first.traits}  # the others are stand-ins for any operator
    options = [each for each in ingredients.options(subject.script.facts.context) if not each.startswith("opt_level")]
    return sorted({*kept, *options})
