"""`workaround.py`: the user's own script, with the smallest change under which it passes."""

from __future__ import annotations

from dataclasses import replace

from reducer.experiments import remedies, repairs
from reducer.experiments.experiment import Experiment
from reducer.experiments.table import Table
from reducer.findings import fault as faults
from reducer.findings.fault import Fault
from reducer.findings.subject import Subject
from reducer.judging.verdict import Answer
from reducer.result import Bypass, Passing
from strategies.changes.change import Aspect
from strategies.changes.remedies import Remedy, with_repair

_MOST_UNDECIDED = 3  # repairs, each of which costs a run of the user's whole script


def find(subject: Subject) -> Passing | None:
    step: Bypass | None = subject.claim("step_on")
    given = subject.judge.runner.input
    if step is None or not step.row.verdict.passes or given.is_excerpt:
        return None
    checked = replace(step.row.change, text=remedies.delivered(subject.table, step.row.change))
    return Passing.from_experiment(replace(step.row, change=checked), given.text)


def find_step(subject: Subject) -> Bypass | None:
    """Return a change that passes, or else one that gets further. Where a pass is guilty, the model is not."""
    signature = subject.case.source.signature
    if signature.kind in ("test", "hang") or signature.is_unjudged:
        return None
    fault = faults.of_repro(subject.table)
    is_the_models = not _guilty_steps(fault) or (bool(fault.operator) and _only_operators_cure(subject))
    steps = []
    for look in (_repair, _remedy) if is_the_models else (_remedy, _repair):
        if step := look(subject.table, fault):
            steps.append(step)
            if step.row.verdict.passes:
                return step
    return min(steps, key=lambda step: step.gives_up, default=None)


def _guilty_steps(fault: Fault) -> list[str]:
    """Return the pass or primitive at fault, or else the suspects, the last first."""
    is_step = fault.work is not None and fault.work.kind in ("pass", "primitive")
    return [fault.work.name] if fault.work and is_step else list(fault.suspects[::-1])


def _only_operators_cure(subject: Subject) -> bool:
    curing = subject.table.curing("removal")
    return all(row.change.aspect in (Aspect.OPERATOR, Aspect.DYNAMIC_DIMENSION) for row in curing)


def _tried(table: Table, remedy: Remedy) -> Bypass:
    return Bypass(table.tried("remedy", remedy), remedy.repair, remedy.gives_up)


def _remedy(table: Table, fault: Fault) -> Bypass | None:
    further = None
    for remedy in remedies.suggested(table, _guilty_steps(fault)):
        step = _tried(table, remedy)
        if step.row.verdict.passes:
            return step
        if _gets_further(step.row):
            further = further or step
    return further


def _gets_further(row: Experiment) -> bool:
    failure = row.verdict.sighting
    return row.verdict.answer is Answer.OTHER and failure is not None and bool(failure.stage or failure.comparison)


def _repair(table: Table, fault: Fault) -> Bypass | None:
    """Try each repair first in the repro, where a run is cheap, and then in the user's script."""
    further, undecided = None, []
    operator = fault.work.name if fault.work and fault.work.kind == "converter" else fault.operator
    for repair in repairs.candidates(table, operator):
        remedy = with_repair(table.case.judge.runner.input.text, repair)
        if remedy is None:
            continue
        # One that gives something up is made for the inputs of the user's script, so the repro cannot refute it.
        if not repair.gives_up:
            trial = with_repair(table.text, repair)
            if trial is None or (found := table.tried("repair of the repro", trial).verdict).is_same:
                continue
            if not found.passes:
                undecided.append(remedy)
                continue
        step = _tried(table, remedy)
        verdict = step.row.verdict
        if verdict.passes or (not step.gives_up and (_gets_further(step.row) or verdict.is_unchecked)):
            return step
        if verdict.answer is Answer.OTHER:
            further = further or step
    # A repro may have operands so small or so odd that a repair gets past its failure, and yet cannot be run.
    steps = (_tried(table, remedy) for remedy in undecided[:_MOST_UNDECIDED])
    return next((step for step in steps if step.row.verdict.passes), further)
