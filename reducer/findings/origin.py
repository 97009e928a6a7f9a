"""Where each operator of the result is in the user's own model: its node, its line, or in Relax its binding."""

from __future__ import annotations

import re

from reducer.findings.subject import Subject
from reducer.result import Place
from strategies.core.script import Script
from strategies.graph.forms import all_graphs


def find(subject: Subject) -> list[Place]:
    """An operator that has given way to a simpler one has lost its tag, and does not matter to the failure."""
    case, found = subject.case, []
    remaining, places = {tag for _, tag in case.script.tags}, case.observed.record.places
    for graph in all_graphs(Script(case.flat)):
        for node in graph.nodes:
            if node.label not in remaining or not node.outputs:
                continue
            variable = node.outputs[0]
            place = places.get(variable, "") if places else _as_written(subject, variable)
            if place:
                operator = node.operator.removeprefix("op.").removeprefix("torch.ops.")
                found.append(Place(operator, subject.trace(place), variable))
    return found


def _as_written(subject: Subject, variable: str) -> str:
    """A name that TVM made up means nothing to the user."""
    return variable if re.search(rf"\b{re.escape(variable)}\b", subject.judge.runner.input.text) else ""
