"""Scripts are endlessly varied. A fault of ours in an optional step costs that step, and not the reduction."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator

from loguru import logger

from reducer.errors import ReduceError
from reducer.running.job import CancelledError

_reported: set[str] = set()


@contextlib.contextmanager
def tolerating(step: str) -> Iterator[None]:
    try:
        yield
    except (ReduceError, CancelledError, OSError):
        raise
    except Exception as error:
        if step not in _reported:
            _reported.add(step)
            logger.warning(f"Going on without {step}, which failed ({error!r}). This is a bug in tvm-reduce.")
            logger.debug(traceback.format_exc())
