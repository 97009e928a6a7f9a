"""`workaround.py`: the user's own script, with the smallest change under which it passes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from reducer.experiments import remedies
from reducer.experiments.bypass import Bypass
from reducer.experiments.mends import Mender
from reducer.findings import fault as faults
from reducer.findings.fault import Fault
from reducer.findings.subject import Subject
from reducer.result import Passing
from strategies.changes.change import Aspect


def find(subject: Subject) -> Passing | None:
    """A mended model comes with the input's check of its values."""
    step: Bypass | None = subject.claim("step_on")
    if step is None or not step.row.verdict.passes:
        return None
    given = subject.judge.runner.input
    text = given.as_workaround(step.row.change.text) + (given.check if step.mends else "")
    return Passing.from_experiment(
        replace(step.row, change=replace(step.row.change, text=text)), given.as_workaround(given.text)
    )


def find_step(subject: Subject) -> Bypass | None:
    """Return a change that passes, or else the first that gets further."""
    signature = subject.case.source.signature
    if signature.kind in ("test", "hang") or signature.is_unjudged or subject.judge.runner.input.is_excerpt:
        return None
    further = None
    for step in _steps(subject, faults.of_repro(subject.table)):
        if step.row.verdict.passes:
            return step
        if step.counts:
            further = further or step
    return further


def _steps(subject: Subject, fault: Fault) -> Iterator[Bypass]:
    """Where a pass is guilty, the model is not. To fix its shapes comes last in any case."""
    table, case = subject.table, subject.case
    mended = Mender(
        replace(case.source, cancel=case.judge.cancel, deadline=case.judge.deadline), case.observed
    ).attempts()
    if not _guilty_steps(fault) or (fault.operator and _only_operators_cure(subject)):
        for step in itertools.islice(mended, 1):
            table.added(step.row)
            yield step
    for remedy in remedies.suggested(table, _guilty_steps(fault)):
        yield Bypass(table.tried("remedy", remedy))
    for step in mended:
        table.added(step.row)
        yield step


def _guilty_steps(fault: Fault) -> list[str]:
    """Return the pass or primitive at fault, or else the suspects, the last first."""
    is_step = fault.work is not None and fault.work.kind in ("pass", "primitive")
    return [fault.work.name] if fault.work and is_step else list(fault.suspects[::-1])


def _only_operators_cure(subject: Subject) -> bool:
    curing = subject.table.curing("removal")
    return all(row.change.aspect in (Aspect.OPERATOR, Aspect.DYNAMIC_DIMENSION) for row in curing)
