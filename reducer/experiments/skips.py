"""Take one step out of a run, as LLVM's opt-bisect does. The script's text stays as it is."""

from __future__ import annotations

from reducer.experiments.experiment import Experiment
from reducer.experiments.table import Kind, Table
from reducer.judging.verdict import Verdict
from reducer.probe.protocol import Work
from strategies.changes.change import Aspect, ScriptChange


def of_step(table: Table, step: Work, neighbour: Experiment | None = None) -> Experiment:
    """Run the script, or one of its neighbours, without a pass or a primitive, or without a converter."""
    aspect, words = Aspect.PASS, f"Skip the {step.kind} `{step.name}`."
    if step.kind == "converter":
        aspect, words = Aspect.OPERATOR, f"Compute `{step.name}` outside TVM."
    text = table.case.script.text
    if neighbour:
        text, words = neighbour.change.text, f"{neighbour.change.words} {words}"
    return table.tried("skip", ScriptChange(aspect, step.name, words, text, skip=step.name))


def in_the_input(table: Table, step: Work) -> Experiment:
    words = f"Skip the pass `{step.name}` in the input."
    return table.tried("skip in the input", ScriptChange(Aspect.PASS, step.name, words, table.case.history[0].text))


def _verdict_on_the_input(table: Table, change: ScriptChange) -> Verdict:
    judge = table.case.source
    return Verdict(judge.verdict(change.text, judge.watching(skip=change.name)).answer)  # its words may be private


IN_THE_INPUT = Kind(verdict=_verdict_on_the_input)
