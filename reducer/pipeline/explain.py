"""The last stage: run every finding on the verified script, side by side."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from reducer.errors import CancelledError, ReduceError
from reducer.experiments.registry import KINDS
from reducer.experiments.table import Table
from reducer.findings.registry import FINDINGS, Finding
from reducer.findings.subject import Subject
from reducer.judging.case import Case
from reducer.judging.shrinking import Terms
from reducer.result import Result
from reducer.search.cancel import Cancel


def explain(case: Case, result: Result, terms: Terms, seconds: float | None, trace: Callable[[str], str]) -> Result:
    """A finding that fails, or is not done in so many seconds, is left out and noted."""
    terms.on_activity("looking for the cause", "")
    cancel = Cancel()
    case = case.with_judges(cancel=cancel, deadline=math.inf, on_other=lambda _text, _outcome: None)
    terms = dataclasses.replace(terms.aside(), deadline=seconds and time.monotonic() + seconds / 2)
    subject = Subject(result, Table(case, result.signature, KINDS), terms, trace)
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
