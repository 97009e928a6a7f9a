"""Nothing degrades in silence. An optional step that fails costs that step, and the result says so."""

from __future__ import annotations

import contextlib
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass

from loguru import logger

from reducer.errors import CancelledError, ReduceError


@dataclass(frozen=True)
class Degradation:
    what: str
    why: str


class Degradations:
    """Those of one reduction; the first for each step."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._found: dict[str, Degradation] = {}

    def add(self, what: str, why: str) -> None:
        with self._lock:
            self._found.setdefault(what, Degradation(what, why))

    def all(self) -> list[Degradation]:
        with self._lock:
            return list(self._found.values())

    @contextlib.contextmanager
    def tolerating(self, what: str) -> Iterator[None]:
        """Scripts are endlessly varied, so any error of ours may come out of the block."""
        try:
            yield
        except (ReduceError, OSError, CancelledError):
            raise
        except Exception as error:
            self.add(what, f"{error!r}. This is a bug in tvm-reduce")
            logger.debug(traceback.format_exc())
