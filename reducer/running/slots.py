"""Share the cores between forked runs and fresh processes."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

_PAUSE = 0.3  # seconds; a chain of forked runs takes less than this to make its next script


class Slots:
    """At most `count` runs at a time, of which fresh ones leave the last slot to forked ones while those keep coming.

    A fresh process takes as long as fifty forks, and nothing but the end waits for it. Forks come in chains that lead
    to more fresh runs, so a chain that waited would leave its own fresh run to go last, beside idle cores.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._changed = threading.Condition()
        self._taken = self._fresh = 0
        self._forks = 0  # running or waiting
        self._last_fork = -_PAUSE

    def _has_room(self, is_fork: bool) -> bool:
        if self._taken == self._count:
            return False
        if is_fork or self._fresh < max(1, self._count - 1):
            return True
        return not self._forks and time.monotonic() >= self._last_fork + _PAUSE

    @contextlib.contextmanager
    def taken(self, is_fork: bool) -> Iterator[None]:
        with self._changed:
            self._forks += is_fork
            while not self._has_room(is_fork):
                self._changed.wait(_PAUSE / 3)
            self._taken += 1
            self._fresh += not is_fork
        try:
            yield
        finally:
            with self._changed:
                self._taken -= 1
                if is_fork:
                    self._forks -= 1
                    self._last_fork = time.monotonic()
                else:
                    self._fresh -= 1
                self._changed.notify_all()
