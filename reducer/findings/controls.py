"""What each remaining ingredient does, and which of the input's options the result does without."""

from __future__ import annotations

from reducer.experiments.experiment import Experiment
from reducer.findings.subject import Subject


def find(subject: Subject) -> list[Experiment]:
    return subject.table.rows("removal")


def find_irrelevant(subject: Subject) -> list[Experiment]:
    return [row for row in subject.table.rows("dropped option") if row.verdict.is_same]
