"""The input's options that the result fails without. The run that was inspected says which it has."""

from __future__ import annotations

from collections.abc import Iterator

from reducer.experiments.table import Kind, Table
from reducer.judging.verdict import Verdict
from strategies.changes import ingredients
from strategies.changes.change import Aspect, ScriptChange


def changes(table: Table) -> Iterator[ScriptChange]:
    if table.inspected is None or table.signature.kind == "test":  # that run says nothing of what --test runs
        return
    remaining = {each for step in table.inspected.record.steps.values() for each in ingredients.options(step.context)}
    for option in ingredients.options(table.case.observed.facts.context):
        if option not in remaining:
            yield ScriptChange(
                Aspect.OPTION, option, f"Leave out the input's option `{option}`.", table.case.script.text
            )


def verdict(table: Table, _change: ScriptChange) -> Verdict:
    assert table.inspected is not None
    return table.case.judge.criterion.verdict(table.inspected)


KIND = Kind(changes, verdict)
