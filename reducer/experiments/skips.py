"""Take one step out of a run, as LLVM's opt-bisect does. The script's text stays as it is."""

from __future__ import annotations

from reducer.experiments.experiment import Experiment
from reducer.experiments.table import Table
from reducer.probe.protocol import Work
from strategies.changes.change import Aspect, ScriptChange


def of_step(table: Table, step: Work, neighbour: Experiment | None = None) -> Experiment:
    """Run the script, or one of its neighbours, without a pass or a primitive, or without a converter."""
    aspect, words = Aspect.PASS, f"Skip the {step.kind} `{step.name}`."
    if step.kind == "converter":
        aspect, words = Aspect.OPERATOR, f"Have the frontend compute `{step.name}`."
    text = table.case.script.text
    if neighbour:
        text, words = neighbour.change.text, f"{neighbour.change.words} {words}"
    return table.tried("skip", ScriptChange(aspect, step.name, words, text, skip=step.name))
