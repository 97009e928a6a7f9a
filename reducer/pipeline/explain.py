"""The last stage: run every finding side by side. They begin while the script is still being verified."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from reducer.degradation import Degradations
from reducer.errors import CancelledError, ReduceError
from reducer.experiments.table import Table
from reducer.findings.registry import FINDINGS, Finding
from reducer.findings.subject import Subject
from reducer.pipeline import deliver
from reducer.result import Result
from reducer.search.shrinking import SearchContext
from reducer.storage.journal import Journal


class Explanation:
    """The findings on the script that was last put up for verifying. Nothing is kept of those on an earlier one."""

    def __init__(self, journal: Journal, context: SearchContext, trace: Callable[[str], str]) -> None:
        self._journal, self._context, self._trace = journal, context, trace
        self._subject: Subject | None = None

    def _seconds_left(self) -> float | None:
        end = self._context.end
        return end - time.monotonic() if math.isfinite(end) else None

    def begin(self, table: Table) -> None:
        seconds = self._seconds_left()
        deadline = seconds and time.monotonic() + seconds / 2
        context = replace(self._context.aside(), deadline=deadline, degradations=Degradations())
        self._subject = Subject(deliver.draft(table, self._journal, self._context.is_late), table, context, self._trace)
        pool = ThreadPoolExecutor(len(FINDINGS))
        for finding in FINDINGS:
            self._subject.claims[finding.field] = pool.submit(_claim, finding, self._subject)
        pool.shutdown(wait=False)

    def stop(self) -> None:
        if self._subject and self._subject.judge.cancel:
            self._subject.judge.cancel()

    def added_to(self, result: Result) -> Result:
        """A finding that fails, or is not done within --budget, is left out and noted."""
        subject, degradations = self._subject, self._context.degradations
        assert subject is not None
        self._context.on_activity("looking for the cause", "")
        done = wait(subject.claims.values(), self._seconds_left()).done
        self.stop()
        for each in subject.context.degradations.all():
            degradations.add(each.what, each.why)
        claims = {}
        for finding in FINDINGS:
            if subject.claims[finding.field] in done:
                claims[finding.field] = subject.claims[finding.field].result()
            else:
                degradations.add(finding.title, "--budget ran out")
        if subject.judge.runner.interpreter.is_closed:  # a batch was interrupted, which cut the findings short
            raise CancelledError
        return replace(result, experiments=subject.table.all(), **claims)


def _claim(finding: Finding, subject: Subject) -> object:
    degradations = subject.context.degradations
    with degradations.tolerating(finding.title):
        try:
            return finding.find(subject)
        except CancelledError:
            degradations.add(finding.title, "--budget ran out")
        except (OSError, ReduceError) as error:
            degradations.add(finding.title, str(error))
    return getattr(subject.result, finding.field)
