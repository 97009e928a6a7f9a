"""What is known of each candidate under each criterion, so that none is run twice."""

from __future__ import annotations

import collections
import hashlib
from collections.abc import Callable, Iterable

from reducer.judging.criterion import Criterion
from reducer.judging.figures import StrategyFigures
from reducer.judging.outcome import Outcome
from reducer.judging.verdict import Verdict

_MOST_DOUBTS = 2  # one timeout may be a busy machine, and one miss of a flaky failure bad luck
_MOST_PASSING = 100
_MOST_OUTCOMES = 8


def key_of(criterion: Criterion, text: str) -> str:
    return hashlib.sha256(f"{criterion.key}{text}".encode()).hexdigest()[:24]


class Cache:
    """Shared by all judges of one reduction. `on_reject` hears of each rejection that is for good."""

    def __init__(self, rejected: Iterable[str] = (), on_reject: Callable[[str], None] = lambda _key: None) -> None:
        self._rejected, self._on_reject = set(rejected), on_reject
        self.doubts: collections.Counter[str] = collections.Counter()
        self.tally = StrategyFigures()
        self.verdicts: dict[str, Verdict] = {}  # on those that were rejected
        self.passing: collections.deque[str] = collections.deque(maxlen=_MOST_PASSING)  # the latest of those that pass
        self.accepted: collections.OrderedDict[str, Outcome] = collections.OrderedDict()
        self.shown: collections.OrderedDict[str, Outcome] = collections.OrderedDict()  # it failed, in one run

    def is_rejected(self, candidate: str) -> bool:
        return candidate in self._rejected or self.doubts[candidate] >= _MOST_DOUBTS

    def reject(self, candidate: str) -> None:
        self._rejected.add(candidate)
        self._on_reject(candidate)

    def accept(self, candidate: str, outcome: Outcome) -> None:
        _keep(self.accepted, candidate, outcome)

    def show(self, candidate: str, outcome: Outcome) -> None:
        _keep(self.shown, candidate, outcome)


def _keep(outcomes: collections.OrderedDict[str, Outcome], candidate: str, outcome: Outcome) -> None:
    """Only the latest few are asked for again, and an outcome can be large."""
    outcomes[candidate] = outcome
    while len(outcomes) > _MOST_OUTCOMES:
        outcomes.popitem(last=False)
