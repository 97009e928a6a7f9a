"""Delta debugging to a joint fixpoint over all strategies.

The search is a stream of attempts, laid out as if each will fail. Attempts run in parallel, but their results
are taken in order, and the first success starts a new stream. So given the same verdicts, the result depends only on
the input and on `jobs`. A stream that ends has tried every single edit of every strategy: the result is 1-minimal,
among the scripts that the test allows.

Strategies go in their given order. One whose edits have failed waits behind the others, until the script has shrunk
enough to give it a new chance. An edit's label changes with the text, so it would else be tried after each success.
"""

from __future__ import annotations

import collections
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from reducer.cancel import Cancel
from reducer.degradation import Degradations
from reducer.judging.requirements import Candidate
from reducer.judging.verdict import Verdict
from strategies.core.script import Script
from strategies.core.size import count_operators, count_tokens, rank
from strategies.core.strategy import Edits, Strategy, candidate

Test = Callable[[Candidate, Strategy, Cancel], Verdict]  # the answer SAME accepts the candidate
_NEW_CHANCE = 0.7  # of the tokens that the script had when a strategy last failed; or else one operator fewer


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
    candidate: Candidate
    size: tuple[int, int]  # the operators and tokens of the script that it would replace


_Running = tuple[_Attempt, Future[Verdict], Cancel]


class Search:
    """Owns the order of attempts, and which single edits have failed. A strategy that raises is noted and left out."""

    def __init__(
        self,
        strategies: Sequence[Strategy],
        test: Test,
        jobs: int,
        deadline: float | None = None,
        degradations: Degradations | None = None,
        failed: set[tuple[str, str]] | None = None,
        retries: bool = True,
    ) -> None:
        """`failed` holds single edits, by strategy and label. They will most likely fail again, so they come last.

        Without `retries` they do not come at all, and the result need not be 1-minimal.
        """
        self._retries = retries
        self._degradations = degradations or Degradations()
        self._strategies, self._test, self._jobs, self._deadline = strategies, test, jobs, deadline
        self._failed = set() if failed is None else failed
        self._failed_at: dict[str, tuple[int, int]] = {}  # operators and tokens, by strategy; the latest to fail last

    def run(
        self,
        script: Script,
        accept: Callable[[Script, Strategy], None],
        on_cure: Callable[[Candidate], None] = lambda _cure: None,
    ) -> Script:
        """`on_cure` hears of each single edit that makes the script pass, where its strategy finds cures."""
        self._on_cure = on_cure
        cursor: _Cursor | None = None
        pool = ThreadPoolExecutor(self._jobs)
        try:
            while found := self._first_success(pool, self._attempts(script, cursor), cursor.streak if cursor else 0):
                script, cursor = found
                accept(script, cursor.strategy)
                if cursor.strategy.loosens:
                    self._failed.clear()
                    self._failed_at.clear()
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
                    (attempt, pool.submit(self._test, attempt.candidate, attempt.cursor.strategy, cancel), cancel)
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
                if (verdict := self._settle(attempt, future)).is_same:
                    start(self._jobs - 1 - len(running))
                    won = self._also_won(attempt, list(running)[: self._jobs - 1])
                    smaller = attempt.candidate.script
                    smaller.facts = verdict.facts or smaller.facts
                    return smaller, replace(attempt.cursor, streak=streak + 1, won=won)
                streak = 0
            return None
        finally:
            for _, future, cancel in running:
                future.cancel()
                cancel()

    def is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def _settle(self, attempt: _Attempt, future: Future[Verdict]) -> Verdict:
        verdict, tried = future.result(), attempt.candidate
        if not verdict.is_same:
            self._failed_at.pop(tried.by, None)
            self._failed_at[tried.by] = attempt.size
        if not verdict.is_same and len(tried.edits) == 1:
            self._failed.add((tried.by, tried.edits[0]))
            if verdict.passes and attempt.cursor.strategy.finds_cures:
                self._on_cure(tried)
        return verdict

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
            if self._settle(attempt, future).is_same
            for label in attempt.candidate.edits
        )

    def _attempts(self, script: Script, cursor: _Cursor | None) -> Iterator[_Attempt]:
        edits = functools.cache(functools.partial(self._proposed, script))
        limit, seen, failed = rank(script), {script.text}, frozenset(self._failed)
        size = count_operators(script), count_tokens(script.text)
        for place, chosen in self._subsets(self._in_order(*size), edits, cursor, failed):
            if self.is_late():
                return
            offered = edits(place.strategy)
            smaller = self._applied(script, place.strategy, offered, chosen)
            if smaller is not None and smaller.text not in seen and rank(smaller) < limit:
                seen.add(smaller.text)
                labels = tuple(offered.labels[index] for index in chosen)
                yield _Attempt(place, Candidate(smaller, script, place.strategy.id, labels), size)

    def _in_order(self, operators: int, tokens: int) -> list[Strategy]:
        """Return the strategies. Those that wait come last, in the order in which they failed."""
        waiting = [
            name
            for name, (had_operators, had_tokens) in self._failed_at.items()
            if operators >= had_operators and tokens > _NEW_CHANCE * had_tokens
        ]
        return sorted(self._strategies, key=lambda each: waiting.index(each.id) if each.id in waiting else -1)

    def _subsets(
        self,
        strategies: list[Strategy],
        edits: Callable[[Strategy], Edits],
        cursor: _Cursor | None,
        failed: frozenset[tuple[str, str]],
    ) -> Iterator[tuple[_Cursor, Sequence[int]]]:
        def untried(strategy: Strategy) -> list[int]:
            keys = ((strategy.id, label) for label in edits(strategy).labels)
            return [index for index, key in enumerate(keys) if key not in failed]

        if cursor:
            strategy, indices = cursor.strategy, untried(cursor.strategy)
            if merged := [index for index in indices if edits(strategy).labels[index] in cursor.won]:
                yield _Cursor(strategy, len(merged), 0), merged
            grows = cursor.streak > 1 and not (strategy.bulk and cursor.position)
            size = 2 * cursor.size if grows else cursor.size
            yield from _chunks(strategy, indices, size, cursor.position if strategy.bulk else 0)
        for strategy in strategies:
            if not (cursor and strategy is cursor.strategy):
                indices = untried(strategy)
                yield from _chunks(strategy, indices, len(indices) if strategy.bulk else 1, 0)
        if not self._retries:
            return
        for strategy in strategies:
            for index, label in enumerate(edits(strategy).labels):
                if (strategy.id, label) in failed:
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
