"""The pass from which on TVM's own checks reject the module."""

from __future__ import annotations

from reducer.findings.subject import Subject
from reducer.judging.requirements import Valid
from reducer.probe.protocol import Checked


def find(subject: Subject) -> str:
    """Lowering passes through states that the verifier rejects; those that a later pass mends are no clue."""
    if not subject.inspected or not subject.judge.criterion.all(Valid):
        return ""
    since = ""
    for event in subject.inspected.all(Checked):
        if event.work.kind == "pass":
            since = "" if event.well_formed else since or event.work.name
    return since
