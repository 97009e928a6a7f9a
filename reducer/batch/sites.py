"""Where a batch's work is done."""

from __future__ import annotations

import collections
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from reducer.batch import revisits, tasks
from reducer.batch.revisits import Revisit
from reducer.batch.tasks import Attempt, Triage
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.progress import Progress
from reducer.running.interpreter import Interpreter
from reducer.storage.earlier import StoredResult

Item = TypeVar("Item")


@dataclass(frozen=True)
class Order:
    """One input to reduce."""

    name: str
    path: Path
    output: Path
    signature: Sighting


class Site(ABC):
    @abstractmethod
    def triage(self, paths: Iterable[Path], deadline: float | None) -> Iterator[Triage]:
        """In order, so that the buckets never depend on timing."""

    @abstractmethod
    def reduce(self, orders: Sequence[Order], deadline: float | None) -> Iterator[Attempt]:
        """In order. `deadline` is in seconds of the batch's progress."""

    @abstractmethod
    def revisit(self, results: Sequence[StoredResult], deadline: float | None, is_thorough: bool) -> Iterator[Revisit]:
        """In order."""

    @abstractmethod
    def close(self) -> None: ...

    def warnings(self) -> list[str]:
        return []


class Local(Site):
    def __init__(self, options: Options, preload: Sequence[str], progress: Progress) -> None:
        self._options, self._progress = options, progress
        self._interpreter = Interpreter(options.python, options.jobs, preload, options.writable)
        self._confirmed: list[Sighting] = []
        self._pool = ThreadPoolExecutor(options.jobs)
        self._side_by_side = ThreadPoolExecutor(min(options.jobs, 2))  # the interpreter still keeps to `jobs` runs
        progress.runs = lambda: self._interpreter.runs

    def triage(self, paths: Iterable[Path], deadline: float | None) -> Iterator[Triage]:
        def triage(path: Path) -> Triage:
            left = time_left(deadline, self._progress)
            return tasks.triage(self._interpreter, path, replace(self._options, budget=left), self._confirmed)

        futures = (self._pool.submit(triage, path) for path in paths)
        return map(Future.result, ahead(futures, 32 * self._options.jobs))

    def revisit(self, results: Sequence[StoredResult], deadline: float | None, is_thorough: bool) -> Iterator[Revisit]:
        def revisit(stored: StoredResult) -> Revisit:
            options = replace(self._options, budget=time_left(deadline, self._progress))
            return revisits.revisit(self._interpreter, stored, options, is_thorough)

        return self._pool.map(revisit, results)

    def reduce(self, orders: Sequence[Order], deadline: float | None) -> Iterator[Attempt]:
        """With no budget to share out, one reduction searches while another waits for a fresh run."""
        if deadline is None:
            yield from self._side_by_side.map(lambda order: self._reduce(order, None), orders)
            return
        for done, order in enumerate(orders):
            share = (deadline - self._progress.seconds) / (len(orders) - done)
            if share <= 0:
                return
            yield self._reduce(order, share)

    def _reduce(self, order: Order, budget: float | None) -> Attempt:
        self._progress.signature = order.signature.summary
        options = replace(self._options, budget=budget)
        return tasks.reduce(self._interpreter, order.path, order.output, options, order.signature, Progress())

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._side_by_side.shutdown(wait=False, cancel_futures=True)
        self._interpreter.close()
        self._side_by_side.shutdown()  # each marks its result as interrupted


def time_left(deadline: float | None, progress: Progress) -> float | None:
    return deadline and max(deadline - progress.seconds, 0.1)


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Draw this many items before they are needed, and no more, so that memory does not grow with the batch."""
    drawn: collections.deque[Item] = collections.deque()
    for item in items:
        drawn.append(item)
        if len(drawn) > count:
            yield drawn.popleft()
    yield from drawn
