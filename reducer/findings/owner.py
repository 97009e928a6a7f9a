"""Whose failure it is. One that shows without TVM is not TVM's."""

from __future__ import annotations

from reducer.experiments.experiment import Evidence
from reducer.findings.subject import Subject
from reducer.formatting import formatted
from reducer.result import Cause
from strategies.core.libraries import member_of
from strategies.shared import family


def elsewhere(subject: Subject) -> Cause | None:
    """None where the failure needs TVM."""
    signature = subject.result.signature
    package = next(iter(signature.packages), "")
    if member_of(subject.script.text) is None and not subject.result.needs:
        run = subject.judge.latest_outcome(subject.script.text)
        rows = (subject.table.noted("check", "Run the script as it is.", run),) if run else ()
        return Cause(package or None, evidence=(Evidence("`repro.py` does not import TVM.", rows),) if rows else ())
    if signature.stage != "import" or package in ("", "tvm_ffi") or family.in_use([package]):
        return None
    for row in subject.table.rows("without TVM"):
        if row.verdict.is_same:
            sentence = f"The same error, from the same place in {package}, shows in a script that does not import TVM."
            return Cause(package, evidence=(Evidence(sentence, (row,)),), upstream=formatted(row.change.text))
    return None
