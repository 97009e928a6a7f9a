"""Tell TVM's refusal of what a script hands it from a bug."""

from __future__ import annotations

import re

from reducer.experiments.experiment import Evidence
from reducer.experiments.table import Table
from reducer.findings.places import libraries
from reducer.judging import messages
from reducer.judging.sighting import Sighting
from strategies.shared import record

_LEAST_WORDS = 3


def is_in_its_own_words(failure: Sighting, name: str) -> bool:
    """Return whether a pass has raised the error in its own source, and has said more than a failed condition."""
    if failure.kind != "exception" or failure.source != "tvm" or not failure.running_pass:
        return False
    said = messages.without_condition(messages.headline(failure.message))
    raising = [frame.file for frame in failure.stack if frame.line][:1]
    is_own = libraries.named_after(name, raising, []) is not None
    return is_own and len(re.findall(r"[A-Za-z]{2,}", said)) >= _LEAST_WORDS


def of_the_program(table: Table) -> Evidence | None:
    """TVM checks a program while a script writes it down. What an importer writes is TVM's own work."""
    if table.signature.stage or not table.signature.is_rejection or table.case.judge.good:
        return None
    run = table.case.judge.latest_outcome(table.text)
    failure = run and table.case.judge.failure(run)
    if not run or not failure or any("/frontend/" in frame.file for frame in failure.stack):
        return None
    sentence = "TVM rejects this program while the script writes it, before any pass has run."
    return Evidence(sentence, (table.noted("check", "Run the repro.", run),))


def of_a_pass(table: Table) -> Evidence | None:
    """A refusal is of IR that the script hands to a pass itself, and that TVM's own pipeline would not."""
    judge, run = table.case.judge, table.inspected
    failure = run and judge.failure(run)
    if not run or not failure or failure.step is None or not isinstance(run.record.steps[failure.step], record.Passes):
        return None
    # The function that made the pass says more than its name, which two passes may share.
    made_by = [failure.running_pass, *run.record.passes.get(failure.step, ())][-1]
    name = made_by.partition("(")[0].rpartition(".")[2]
    if not is_in_its_own_words(failure, name):
        return None
    built = judge.run(table.case.script.text, judge.watching(builds_instead=True))
    has_built = any(isinstance(step, record.Build) for step in built.record.steps.values())
    where = (failure.running_pass, failure.identity.native[:1])
    if not has_built or any((each.running_pass, each.identity.native[:1]) == where for each in built.failures):
        return None
    row = table.noted("check", "Build the module with TVM's own pipeline, in the place of the script's passes.", built)
    sentence = f"`{name}` rejects this IR in its own words, and TVM's own pipeline does not hand it such IR."
    return Evidence(sentence, (row,))
