"""What a finding is given."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from reducer.experiments.table import Table
from reducer.judging.case import Case
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.result import Result
from reducer.search.shrinking import SearchContext
from strategies.core.script import Script


@dataclass(frozen=True)
class Subject:
    """A reduction that is being verified. A finding reads it and its experiments, and changes nothing."""

    result: Result
    table: Table
    context: SearchContext
    trace: Callable[[str], str]  # from a place in the script that was reduced to one in the user's model
    claims: dict[str, Future[Any]] = field(default_factory=dict)

    @property
    def case(self) -> Case:
        return self.table.case

    @property
    def script(self) -> Script:
        """`repro.py` as the search left it, with its facts."""
        return self.case.script

    @property
    def judge(self) -> Judge:
        return self.case.judge

    @property
    def inspected(self) -> Outcome | None:
        return self.table.inspected

    def claim(self, name: str) -> Any:
        """That of a finding earlier in the registry, once it is made."""
        return self.claims[name].result()
