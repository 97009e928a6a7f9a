"""What each strategy has cost and gained."""

from __future__ import annotations

import collections
import dataclasses
import threading
from dataclasses import dataclass


@dataclass
class Figures:
    runs: int = 0
    seconds: float = 0.0  # of those runs, each counted in full although they overlap
    invalid: int = 0  # runs of a candidate that was broken, or held no valid model
    tokens_gained: int = 0


class StrategyFigures:
    """By strategy. Runs are added from many threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._figures: dict[str, Figures] = collections.defaultdict(Figures)

    def add(self, strategy: str, more: Figures) -> None:
        with self._lock:
            pairs = zip(dataclasses.astuple(self._figures[strategy]), dataclasses.astuple(more))
            self._figures[strategy] = Figures(*(mine + added for mine, added in pairs))

    def costliest_first(self) -> dict[str, Figures]:
        with self._lock:
            return dict(sorted(self._figures.items(), key=lambda item: -item[1].seconds))

    def table(self) -> str:
        lines = [f"{'strategy':34}{'runs':>6}{'seconds':>9}{'invalid':>9}{'tokens gained':>15}"]
        for name, each in self.costliest_first().items():
            lines.append(f"{name:34}{each.runs:6}{each.seconds:9.1f}{each.invalid:9}{each.tokens_gained:15}")
        return "\n".join(lines)
