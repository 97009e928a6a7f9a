"""The last stage: run every finding on the verified script, side by side."""

from __future__ import annotations

import dataclasses
from concurrent.futures import ThreadPoolExecutor, wait

from reducer.errors import CancelledError, ReduceError
from reducer.findings.registry import FINDINGS, Finding
from reducer.findings.subject import Subject
from reducer.result import Result
from reducer.search.cancel import Cancel


def explain(subject: Subject, cancel: Cancel, seconds: float | None) -> Result:
    """`cancel` ends the subject's runs. A finding that fails, or is not done in time, is left out and noted."""
    pool = ThreadPoolExecutor(len(FINDINGS))
    try:
        for finding in FINDINGS:
            subject.claims[finding.field] = pool.submit(_claim, finding, subject)
        wait(subject.claims.values(), seconds)
        done = {field for field, future in subject.claims.items() if future.done()}
    finally:
        cancel()
        pool.shutdown(wait=False)
    claims = {}
    for finding in FINDINGS:
        if finding.field in done:
            claims[finding.field] = subject.claims[finding.field].result()
        else:
            subject.terms.degradations.add(finding.title, "--budget ran out")
    return dataclasses.replace(subject.result, **claims)


def _claim(finding: Finding, subject: Subject) -> object:
    degradations = subject.terms.degradations
    with degradations.tolerating(finding.title):
        try:
            return finding.find(subject)
        except CancelledError:
            degradations.add(finding.title, "--budget ran out")
        except (OSError, ReduceError) as error:
            degradations.add(finding.title, str(error))
    return getattr(subject.result, finding.field)
