"""Tell a pass that refuses its input from one that has a bug."""

from __future__ import annotations

import re

from reducer.experiments.experiment import Evidence
from reducer.experiments.table import Table
from reducer.findings.places import libraries
from reducer.judging import messages
from reducer.judging.sighting import Sighting
from strategies.shared import record

_LEAST_WORDS = 3


def is_in_its_own_words(failure: Sighting) -> bool:
    """Return whether a pass has raised the error in its own source, and has said more than a failed condition."""
    if failure.kind != "exception" or failure.source != "tvm" or not failure.running_pass:
        return False
    said = messages.without_condition(messages.headline(failure.message))
    raising = [frame.file for frame in failure.stack if frame.line][:1]
    is_own = libraries.named_after(failure.running_pass.rpartition(".")[2], raising, []) is not None
    return is_own and len(re.findall(r"[A-Za-z]{2,}", said)) >= _LEAST_WORDS


def evidence_in(table: Table) -> Evidence | None:
    """A refusal is of IR that the script hands to a pass itself, and that TVM's own pipeline would not."""
    judge, text, name = table.case.judge, table.case.script.text, table.signature.running_pass
    failure = table.inspected and judge.failure(table.inspected)
    if not table.inspected or not failure or not is_in_its_own_words(failure):
        return None
    if failure.step is None or not isinstance(table.inspected.record.steps.get(failure.step), record.Passes):
        return None
    built = judge.run(text, judge.watching(builds_instead=True))
    has_built = any(isinstance(step, record.Build) for step in built.record.steps.values())
    if not has_built or any(each.running_pass == name for each in built.failures):
        return None
    row = table.noted("check", "Build the module with TVM's own pipeline, in the place of the script's passes.", built)
    sentence = f"`{name}` rejects this IR in its own words, and TVM's own pipeline does not hand it such IR."
    return Evidence(sentence, (row,))
