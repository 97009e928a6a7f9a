"""`workaround.py`: the user's own script, with the smallest change under which it passes."""

from __future__ import annotations

from reducer.findings.subject import Subject
from reducer.result import Cause, Passing


def find(subject: Subject) -> Passing | None:
    signature = subject.case.source.signature
    if signature.kind in ("test", "hang") or signature.is_unjudged:
        return None
    cause: Cause = subject.claim("cause") or Cause()
    guilty = cause.name if cause.name and cause.stage in ("pass", "schedule") else ""
    for row in subject.table.curing("remedy", guilty):
        return Passing.of(row, subject.judge.runner.input.text)
    return None
