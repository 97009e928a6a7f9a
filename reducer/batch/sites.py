"""Where a batch's work is done."""

from __future__ import annotations

import collections
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from reducer.batch import behind, revisits, tasks
from reducer.batch.revisits import Revisit
from reducer.batch.tasks import Attempt, Triage
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.progress import Progress
from reducer.running.interpreter import Interpreter
from reducer.storage.earlier import StoredResult

Item = TypeVar("Item")
_USEFUL_SECONDS = 90.0  # in which most reductions finish


@dataclass(frozen=True)
class Order:
    """One input to reduce."""

    name: str
    path: Path
    output: Path
    signature: Sighting
    is_exact: bool = True  # it has to fail in that way; the members of one fault may have other symptoms
    weight: float = 1.0  # its claim on the budget

    @property
    def wanted(self) -> Sighting | None:
        return self.signature if self.is_exact else None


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
    def behind(self, members: Sequence[tuple[Path, Attempt]], deadline: float | None) -> Iterator[dict[str, bytes]]:
        """In order. Each member comes with the result of its bucket."""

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
        self._lanes = min(options.jobs, 2)  # the interpreter still keeps to `jobs` runs
        self._side_by_side = ThreadPoolExecutor(self._lanes)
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
        """One reduction searches while another waits for a fresh run. Each gets its share of the time that is left."""

        def reduce(index: int) -> Attempt:
            order = orders[index]
            budget = deadline and share_of(orders[index:], deadline - self._progress.seconds, self._lanes)
            if budget is not None and budget <= 0:
                return Attempt(is_cut_short=True)
            self._progress.signature = order.signature.summary
            options = replace(self._options, budget=budget, resume=True)  # an earlier round may have begun it
            return tasks.reduce(self._interpreter, order.path, order.output, options, order.wanted, Progress())

        return self._side_by_side.map(reduce, range(len(orders)))

    def behind(self, members: Sequence[tuple[Path, Attempt]], deadline: float | None) -> Iterator[dict[str, bytes]]:
        def look(member: tuple[Path, Attempt]) -> dict[str, bytes]:
            options = replace(self._options, budget=time_left(deadline, self._progress))
            return behind.inputs_behind(self._interpreter, member[0], options, member[1])

        return self._pool.map(look, members)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._side_by_side.shutdown(wait=False, cancel_futures=True)
        self._interpreter.close()
        self._side_by_side.shutdown()  # each marks its result as interrupted


def share_of(waiting: Sequence[Order], left: float, lanes: int) -> float:
    """Return the time for the first of these. A few finished reports are worth more than many unfinished ones."""
    fair = left * lanes * waiting[0].weight / sum(each.weight for each in waiting)
    return min(left, max(fair, _USEFUL_SECONDS))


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
