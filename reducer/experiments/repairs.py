"""Rewrite the model: first in the repro, where a run is cheap, and then in the user's script.

A repair passes only where the mended model builds, runs, and meets all that `soundness.py` asks of it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from reducer.experiments import soundness, traces
from reducer.experiments.table import Kind, Table
from reducer.judging.judge import Judge
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.protocol import Acquitted, Mistyped, Outlined
from strategies.changes.change import Change
from strategies.changes.repairs import mending, registry, static_shapes, trials
from strategies.changes.repairs.repair import ONNX, TORCH, Repair, Trouble, short

_MOST = 12
_GOT_TO = {
    "import": "The import then fails",
    "passes": "The model is then imported, and a pass fails",
    "build": "The model is then imported, and its build fails",
    "run": "The model then builds, and fails when it runs",
}


def candidates(table: Table) -> list[Repair]:
    return table.once("repairs", lambda: _candidates(table))


def _candidates(table: Table) -> list[Repair]:
    traced = traces.of(table) if ONNX in table.text or TORCH in table.text else None
    outlines = traced.failing.outcome.all(Outlined) if traced else []
    if not traced or not outlines:
        return []
    outline, signature = outlines[-1].outline, table.signature
    suspects = [*(each.operator for each in traced.failing.outcome.all(Mistyped)[:1]), signature.operator]
    last_first = outline.operations[::-1]
    operations = sorted(last_first, key=lambda each: short(each) not in suspects)
    is_in_an_operator = signature.stage != "import" or bool(signature.operator or signature.is_declined)
    trouble = Trouble(replace(outline, operations=tuple(operations)), is_in_an_operator or outline.importer == ONNX)
    if outline.sizes or any(map(static_shapes.is_dynamic, outline.inputs.values())):
        trouble = _with_inputs(table.case.source, trouble)
    return registry.of(trouble)[:_MOST]


def _with_inputs(judge: Judge, trouble: Trouble) -> Trouble:
    text = mending.applied(judge.runner.input.text, trials.HOLLOWING)
    if text is None:
        return trouble
    outcome = soundness.run_through(judge, text, ONNX, Purpose.NAME_FAILURE.watch())
    whole, runs = next((each.outline for each in outcome.all(Outlined)), None), soundness.runs(outcome)
    if whole is None or not runs or len(runs[0].arguments) < len(whole.inputs):
        return trouble
    return replace(trouble, given=dict(zip(whole.inputs, runs[0].arguments)), whole=whole)


def _repair(table: Table, words: str) -> Repair:
    return next(each for each in candidates(table) if each.sentences == words)


def _mended(table: Table, text: str, words: str) -> Iterator[Change]:
    repair = _repair(table, words)
    if mended := mending.applied(text, repair):
        yield Change("repair", repair.importer, words, mended)


def _in_the_repro(table: Table, words: str) -> Iterator[Change]:
    return _mended(table, table.text, words)


def _in_the_input(table: Table, words: str) -> Iterator[Change]:
    return _mended(table, table.case.judge.runner.input.text, words)


def _judged(table: Table, judge: Judge, change: Change) -> Verdict:
    watch = Purpose.TRY_WORKAROUND.watch()
    if table.signature.comparison:
        watch = Purpose.BLAME_OPERATOR.watch(watch)
    outcome = soundness.run_through(judge, change.text, change.name, watch)
    if outcome.timed_out:
        return Verdict(Answer.UNCHECKED, "it did not finish in the time that it was given")
    for failure in outcome.failures[:1]:
        if _is_same(table, failure):
            return Verdict(Answer.SAME)
        if failure.kind == "exception" and (failure.source != "tvm" or not failure.stage):
            return Verdict(Answer.INVALID, failure.summary)
        return Verdict(Answer.OTHER, _how_far(failure, outcome), failure)
    if outcome.code:
        return Verdict(Answer.INVALID, outcome.summary)
    return soundness.of_the_model(outcome, change.text)


def _is_same(table: Table, failure: Sighting) -> bool:
    """By the repro's failure: the input's may name several operators, and one that is left is another failure."""
    pinned = table.case.judge.criterion.pinned
    if failure.comparison and table.signature.comparison:
        return not pinned or failure.comparison.culprit == pinned
    names_it_among_others = is_same_failure(failure, table.signature, Relation.OTHER_BUILD)
    return names_it_among_others or is_same_failure(table.signature, failure, Relation.OTHER_INPUT)


def _how_far(failure: Sighting, outcome: Outcome) -> str:
    if failure.is_unjudged and failure.comparison:
        but = "".join(f", but {each.reason}" for each in outcome.all(Acquitted)[:1])
        return f"The model then builds and runs. It fails the script's own comparison{but}"
    if failure.comparison:
        return f"The model then builds and runs, and gives a {failure.summary}"
    return f"{_GOT_TO.get(failure.stage, 'The script then fails')}: {failure.summary}"


def _of_the_repro(table: Table, change: Change) -> Verdict:
    return _judged(table, table.case.judge, change)


def _of_the_input(table: Table, change: Change) -> Verdict:
    judge = table.case.source
    found = _judged(table, judge, change)
    if not found.passes:
        return found
    given = judge.runner.input
    plain = judge.plain_verdict(change.text + given.check, soundness.SLOWER * judge.patience, name=given.script_name)
    return found if plain.passes else Verdict(Answer.INVALID, plain.reason)


IN_THE_REPRO = Kind(_in_the_repro, _of_the_repro)
IN_THE_INPUT = Kind(_in_the_input, _of_the_input)
