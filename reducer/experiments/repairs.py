"""Find the rewrites of the model that may get it past its failure."""

from __future__ import annotations

from dataclasses import replace

from reducer.experiments import soundness, traces
from reducer.experiments.table import Table
from reducer.judging.judge import Judge
from reducer.judging.purposes import Purpose
from reducer.probe.protocol import Checked, Outlined
from strategies.changes.repairs import mending, registry, static_shapes, trials
from strategies.changes.repairs.repair import ONNX, TORCH, ModelFailure, Repair, short

_MOST = 12


def candidates(table: Table, faulty: str) -> list[Repair]:
    """Return the repairs that are worth a try, and first those for the faulty operator."""
    traced = traces.traces_of(table) if ONNX in table.text or TORCH in table.text else None
    outlines = traced.failing.outcome.all(Outlined) if traced else []
    if not traced or not outlines:
        return []
    outline, signature = outlines[-1].outline, table.signature
    mistyped = [each.work.name for each in traced.failing.outcome.all(Checked) if each.broken]
    suspects = [*mistyped[:1], signature.operator]
    last_first = outline.operations[::-1]
    operations = sorted(last_first, key=lambda each: (short(each) != faulty, short(each) not in suspects))
    is_in_an_operator = signature.stage != "import" or bool(signature.operator or signature.is_declined)
    failure = ModelFailure(
        replace(outline, operations=tuple(operations)), is_in_an_operator or outline.importer == ONNX
    )
    if outline.sizes or any(map(static_shapes.is_dynamic, outline.inputs.values())):
        failure = _with_inputs(table.case.source, failure)
    return registry.repairs_for(failure)[:_MOST]


def _with_inputs(judge: Judge, failure: ModelFailure) -> ModelFailure:
    text = mending.applied(judge.runner.input.text, trials.HOLLOWING)
    if text is None:
        return failure
    outcome = soundness.run_through(judge, text, ONNX, Purpose.NAME_FAILURE.watch())
    whole, runs = next((each.outline for each in outcome.all(Outlined)), None), soundness.runs(outcome)
    if whole is None or not runs or len(runs[0].arguments) < len(whole.inputs):
        return failure
    return replace(failure, given=dict(zip(whole.inputs, runs[0].arguments)), whole=whole)
