"""What a finding is given."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.shrinking import Terms
from reducer.probe.protocol import Watch
from reducer.result import Result
from strategies.core.script import Script


@dataclass
class Subject:
    """A verified reduction. A finding reads it, runs what it likes, and changes nothing."""

    result: Result
    script: Script  # repro.py as the search left it, with its facts
    judge: Judge
    source_judge: Judge  # for the user's own script
    observed: Outcome  # the run of that script
    steps: list[str]  # the flattened script, where there is one, and each that was accepted after it
    terms: Terms
    trace: Callable[[str], str]  # from a place in the script that was reduced to one in the user's model
    claims: dict[str, Future[Any]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _inspected: list[Outcome | None] = field(default_factory=list)

    def claim(self, name: str) -> Any:
        """That of a finding earlier in the registry, once it is made."""
        return self.claims[name].result()

    @property
    def inspected(self) -> Outcome | None:
        """A run of the result that records its steps, and checks the module after every pass. Findings share it."""
        signature = self.result.signature
        with self._lock:
            if not self._inspected and signature.last_step is not None:
                watch = self.judge.watching(observe=True, validate=True, snapshot=signature.running_pass)
                self._inspected.append(self.judge.reproduce(self.script.text, watch))
            return next(iter(self._inspected), None)

    def describe_all(self, runs: list[tuple[str, Watch | None]]) -> list[tuple[str, str]]:
        """The verdict on each script, and its detail."""
        with ThreadPoolExecutor(self.judge.runner.options.jobs) as pool:
            return list(pool.map(lambda run: self.judge.describe(*run), runs))
