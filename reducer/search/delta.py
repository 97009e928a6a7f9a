"""Delta debugging to a joint fixpoint over all strategies.

The search is a stream of attempts, laid out as if each will fail. Attempts run in parallel, but their results
are taken in order, and the first success starts a new stream. So given the same verdicts, the result depends only on
the input and on `jobs`. A stream that ends has tried every single edit of every strategy: the result is 1-minimal,
but for the edits that are known as cures.
"""

from __future__ import annotations

import collections
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from reducer.degradation import Degradations
from reducer.search.cancel import Cancel
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.size import rank
from strategies.core.strategy import Edits, Strategy, candidate

# Runs a candidate that a strategy proposed. Returns its facts if it is interesting, and None if not.
Test = Callable[[str, Strategy, Cancel], Facts | None]


@dataclass(frozen=True)
class _Cursor:
    """Where the last success was."""

    strategy: Strategy
    size: int
    position: int
    streak: int = 0  # successes in a row, with no failure between them
    won: frozenset[str] = frozenset()  # edits that succeeded in parallel with it, to be merged


@dataclass(frozen=True)
class _Attempt:
    cursor: _Cursor
    labels: tuple[str, ...]
    script: Script


@dataclass(frozen=True)
class Memory:
    """Single edits, by strategy and label, from one search to the next."""

    failed: set[tuple[str, str]] = field(default_factory=set)  # they will most likely fail again, so they come last
    cures: set[tuple[str, str]] = field(default_factory=set)  # a script that fails in spite of one has another bug


_Running = tuple[_Attempt, Future[Facts | None], Cancel]


class Search:
    """Owns the order of attempts, and which single edits have failed. A strategy that raises is noted and left out."""

    def __init__(
        self,
        strategies: Sequence[Strategy],
        test: Test,
        jobs: int,
        deadline: float | None = None,
        degradations: Degradations | None = None,
        memory: Memory | None = None,
        has_passed: Callable[[str], bool] = lambda _text: False,
    ) -> None:
        self._degradations = degradations or Degradations()
        self._strategies, self._test, self._jobs, self._deadline = strategies, test, jobs, deadline
        self._memory, self._has_passed = memory or Memory(), has_passed

    def run(self, script: Script, accept: Callable[[Script, Strategy], None]) -> Script:
        cursor: _Cursor | None = None
        pool = ThreadPoolExecutor(self._jobs)
        try:
            while found := self._first_success(pool, self._attempts(script, cursor), cursor.streak if cursor else 0):
                script, cursor = found
                accept(script, cursor.strategy)
                if cursor.strategy.loosens:
                    self._memory.failed.clear()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return script

    def _first_success(
        self, pool: ThreadPoolExecutor, attempts: Iterator[_Attempt], streak: int
    ) -> tuple[Script, _Cursor] | None:
        running: collections.deque[_Running] = collections.deque()

        def start(count: int) -> None:
            for attempt in itertools.islice(attempts, max(count, 0)):
                cancel = Cancel()
                running.append(
                    (attempt, pool.submit(self._test, attempt.script.text, attempt.cursor.strategy, cancel), cancel)
                )

        try:
            while not self.is_late():
                start(self._jobs - len(running))
                if not running:
                    return None
                unfinished = [future for _, future, _ in running if not future.done()]
                if not running[0][1].done():
                    # While the first is slow, keep the other cores busy with what comes after.
                    before = len(running)
                    start(min(self._jobs - len(unfinished), 8 * self._jobs - before))
                    if len(running) == before:
                        wait(unfinished, timeout=0.2, return_when="FIRST_COMPLETED")
                    continue
                attempt, future, _ = running.popleft()
                if (facts := self._settle(attempt, future)) is not None:
                    start(self._jobs - 1 - len(running))
                    won = self._also_won(attempt, list(running)[: self._jobs - 1])
                    attempt.script.facts = facts
                    return attempt.script, replace(attempt.cursor, streak=streak + 1, won=won)
                streak = 0
            return None
        finally:
            for _, future, cancel in running:
                future.cancel()
                cancel()

    def is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def _settle(self, attempt: _Attempt, future: Future[Facts | None]) -> Facts | None:
        facts = future.result()
        if facts is None and len(attempt.labels) == 1:
            strategy = attempt.cursor.strategy
            is_cure = strategy.finds_cures and self._has_passed(attempt.script.text)
            (self._memory.cures if is_cure else self._memory.failed).add((strategy.id, attempt.labels[0]))
        return facts

    def _also_won(self, winner: _Attempt, neighbours: list[_Running]) -> frozenset[str]:
        """Single edits that were under way beside the winner are worth waiting for; larger chunks are not."""
        same = [
            each
            for each in neighbours
            if each[0].cursor.strategy is winner.cursor.strategy and each[0].cursor.size == 1
        ]
        return frozenset(
            label
            for attempt, future, _ in same
            if self._settle(attempt, future) is not None
            for label in attempt.labels
        )

    def _attempts(self, script: Script, cursor: _Cursor | None) -> Iterator[_Attempt]:
        edits = functools.cache(functools.partial(self._proposed, script))
        limit, seen, failed = rank(script), {script.text}, frozenset(self._memory.failed)
        for place, chosen in self._subsets(edits, cursor, failed):
            if self.is_late():
                return
            offered = edits(place.strategy)
            smaller = self._applied(script, place.strategy, offered, chosen)
            if smaller is not None and smaller.text not in seen and rank(smaller) < limit:
                seen.add(smaller.text)
                yield _Attempt(place, tuple(offered.labels[index] for index in chosen), smaller)

    def _subsets(
        self, edits: Callable[[Strategy], Edits], cursor: _Cursor | None, failed: frozenset[tuple[str, str]]
    ) -> Iterator[tuple[_Cursor, Sequence[int]]]:
        cures = frozenset(self._memory.cures)

        def untried(strategy: Strategy) -> list[int]:
            keys = ((strategy.id, label) for label in edits(strategy).labels)
            return [index for index, key in enumerate(keys) if key not in failed and key not in cures]

        if cursor:
            strategy, indices = cursor.strategy, untried(cursor.strategy)
            if merged := [index for index in indices if edits(strategy).labels[index] in cursor.won]:
                yield _Cursor(strategy, len(merged), 0), merged
            grows = cursor.streak > 1 and not (strategy.bulk and cursor.position)
            size = 2 * cursor.size if grows else cursor.size
            yield from _chunks(strategy, indices, size, cursor.position if strategy.bulk else 0)
        for strategy in self._strategies:
            if not (cursor and strategy is cursor.strategy):
                indices = untried(strategy)
                yield from _chunks(strategy, indices, len(indices) if strategy.bulk else 1, 0)
        for strategy in self._strategies:
            for index, label in enumerate(edits(strategy).labels):
                if (strategy.id, label) in failed and (strategy.id, label) not in cures:
                    yield _Cursor(strategy, 1, 0), [index]

    def _proposed(self, script: Script, strategy: Strategy) -> Edits:
        with self._degradations.tolerating(f"the strategy {strategy.title!r}"):
            return strategy.propose(script)
        return Edits((), lambda _: {})

    def _applied(self, script: Script, strategy: Strategy, edits: Edits, chosen: Sequence[int]) -> Script | None:
        with self._degradations.tolerating(f"an edit of {strategy.title!r}"):
            return candidate(script, edits.combine(chosen), strategy.tidy)
        return None


def _chunks(
    strategy: Strategy, indices: list[int], size: int, position: int
) -> Iterator[tuple[_Cursor, Sequence[int]]]:
    """Go on from `position` with chunks of `size`, then halve them down to single edits. No complements."""
    size = min(size, len(indices))
    while size:
        position = 0 if size == 1 else position  # single edits that failed have left the list
        # Where most edits fail, a chunk is only a bet that a run of successes goes on.
        for start in range(position, len(indices) if strategy.bulk or size == 1 else 1, size):
            yield _Cursor(strategy, size, start), indices[start : start + size]
        size, position = (size + 1) // 2 if size > 1 else 0, 0
