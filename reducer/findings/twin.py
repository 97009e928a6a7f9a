"""`passing.py`."""

from __future__ import annotations

from dataclasses import replace

from reducer.experiments import twin
from reducer.findings.subject import Subject
from reducer.result import Passing


def find(subject: Subject) -> Passing | None:
    for row in subject.table.curing("twin"):
        written = replace(row.change, text=twin.text_of(subject.table, row.change))
        return Passing.from_experiment(replace(row, change=written), subject.result.repro)
    return None
