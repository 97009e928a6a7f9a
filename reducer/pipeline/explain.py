"""The last stage: run every finding on the verified script, side by side."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from reducer.errors import CancelledError, ReduceError
from reducer.findings.registry import FINDINGS, Finding
from reducer.findings.subject import Subject
from reducer.judging.shrinking import Terms
from reducer.pipeline.verify import Verified
from reducer.result import Result


def explain(verified: Verified, result: Result, terms: Terms, trace: Callable[[str], str]) -> Result:
    """A finding that fails, or is not done within --budget, is left out and noted."""
    terms.on_activity("looking for the cause", "")
    case, cancel = verified.table.case, verified.cancel
    seconds = terms.end - time.monotonic() if math.isfinite(terms.end) else None
    terms = dataclasses.replace(terms.aside(), deadline=seconds and time.monotonic() + seconds / 2)
    subject = Subject(result, verified.table, terms, trace)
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
    if case.judge.runner.interpreter.is_closed:  # a batch was interrupted, which cut the findings short
        raise CancelledError
    return dataclasses.replace(result, experiments=subject.table.all(), **claims)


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
