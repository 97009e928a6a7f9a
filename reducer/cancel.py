"""Lets one thread end the work that another is waiting for."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

from reducer.errors import CancelledError


class Cancel:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._actions: list[Callable[[], None]] = []
        self.requested = False

    def __call__(self) -> None:
        with self._lock:
            self.requested = True
            for action in self._actions:
                action()

    @contextlib.contextmanager
    def calling(self, action: Callable[[], None]) -> Iterator[None]:
        """Within this block, a request calls `action`."""
        with self._lock:
            if self.requested:
                raise CancelledError
            self._actions.append(action)
        try:
            yield
        finally:
            with self._lock:
                self._actions.remove(action)
