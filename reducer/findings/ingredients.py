"""The operators and options that the result uses, and the input's options that it does without."""

from __future__ import annotations

from reducer.findings.subject import Subject
from strategies import ingredients


def find_used(subject: Subject) -> list[str]:
    """As a run reports them, so that they can be compared with another input's however that one is spelt."""
    operators = subject.inspected.operators if subject.inspected else []
    kept = set(operators) & set(subject.observed.operators)  # the others are stand-ins for any operator
    options = [each for each in ingredients.options(subject.script.facts.context) if not each.startswith("opt_level")]
    return sorted({*kept, *options})


def find_irrelevant(subject: Subject) -> list[str]:
    remaining = ingredients.options(subject.script.facts.context)
    return [each for each in ingredients.options(subject.observed.facts.context) if each not in remaining]
