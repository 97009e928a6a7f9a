"""`workaround.py`: the user's own script, with the smallest change under which it passes."""

from __future__ import annotations

import itertools
from dataclasses import replace

from reducer.experiments import repairs
from reducer.experiments.experiment import Experiment
from reducer.experiments.table import Table
from reducer.findings.cause import guilty_step
from reducer.findings.subject import Subject
from reducer.judging.verdict import Answer
from reducer.result import Bypass, Passing
from strategies.changes import remedies
from strategies.changes.repairs.repair import Repair

_MOST_UNDECIDED = 3  # repairs, each of which costs a run of the user's whole script


def find(subject: Subject) -> Passing | None:
    step: Bypass | None = subject.claim("step_on")
    given = subject.judge.runner.input
    if step is None or not step.row.verdict.passes or given.is_excerpt:
        return None
    checked = replace(step.row.change, text=step.row.change.text + (given.check if step.repair else ""))
    return Passing.from_experiment(replace(step.row, change=checked), given.text)


def find_step(subject: Subject) -> Bypass | None:
    """A change that passes; or else one that gets past this failure. Where a pass is guilty, the model is not."""
    signature = subject.case.source.signature
    if signature.kind in ("test", "hang") or signature.is_unjudged:
        return None
    cause = guilty_step(subject)
    guilty = cause.name if cause.name and cause.stage in ("pass", "schedule") else ""
    is_the_models = guilty in ("", "LegalizeOps") and _only_operators_cure(subject)
    steps = []
    for look in (_repair, _remedy) if is_the_models else (_remedy, _repair):
        if step := look(subject, guilty):
            steps.append(step)
            if step.row.verdict.passes:
                return step
    return min(steps, key=lambda step: step.gives_up, default=None)


def _only_operators_cure(subject: Subject) -> bool:
    return all(row.change.what in ("operator", "dynamic dimension") for row in subject.table.curing("removal"))


def _remedy(subject: Subject, guilty: str) -> Bypass | None:
    rows = subject.table.rows("remedy", guilty)
    for row in [row for row in rows if row.verdict.passes] or list(filter(_gets_further, rows)):
        return Bypass(row, gives_up=row.change.words == remedies.STATIC_SHAPES)
    return None


def _gets_further(row: Experiment) -> bool:
    failure = row.verdict.sighting
    return row.verdict.answer is Answer.OTHER and failure is not None and bool(failure.stage or failure.comparison)


def _repair(subject: Subject, _guilty: str) -> Bypass | None:
    """One that gives something up is made for the inputs of the user's script, so it cannot be tried on the repro."""
    table, further = subject.table, None
    for repair in repairs.candidates(table):
        if not repair.gives_up and not table.curing("repair of the repro", repair.sentences):
            continue
        for row in table.rows("repair", repair.sentences):
            step = Bypass(row, repair, bool(repair.gives_up))
            if row.verdict.passes or (not repair.gives_up and (_gets_further(row) or row.verdict.is_unchecked)):
                return step
            if row.verdict.answer is Answer.OTHER:
                further = further or step
    return _whatever_the_repro_says(table) or further


def _whatever_the_repro_says(table: Table) -> Bypass | None:
    """A repro may have operands so small or so odd that a repair gets past its failure, and yet cannot be run."""

    def is_undecided(repair: Repair) -> bool:
        verdicts = (row.verdict for row in table.rows("repair of the repro", repair.sentences))
        return any(not each.passes and not each.is_same for each in verdicts)

    undecided = (each for each in repairs.candidates(table) if not each.gives_up and is_undecided(each))
    for repair in itertools.islice(undecided, _MOST_UNDECIDED):
        for row in table.curing("repair", repair.sentences):
            return Bypass(row, repair)
    return None
