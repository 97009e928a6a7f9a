"""What a run is doing now. Written by the reduction, read by whatever displays it; no I/O here."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Progress:
    activity: str = "running the input"
    signature: str = ""
    axis: str = ""
    first_tokens: int = 0
    tokens: int = 0
    done: int = 0  # of a batch's inputs or buckets
    total: int = 0
    runs: Callable[[], int] = lambda: 0
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started
