"""Search, then check the result as a user would; back out of any step that the quick test got wrong."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from loguru import logger

from reducer.degradation import Degradations
from reducer.judging.judge import Judge
from reducer.search.cancel import Cancel
from reducer.search.delta import Search
from strategies import checks
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.core.strategy import Strategy


@dataclass(frozen=True)
class Accepted:
    text: str
    facts: Facts
    by: str


@dataclass(frozen=True)
class Terms:
    """What all searches of one reduction have in common."""

    strategies: Sequence[Strategy]
    deadline: float | None
    degradations: Degradations
    on_test: Callable[[Strategy], None] = lambda _strategy: None

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline


class Shrinking:
    """One line of descent from a script that is known to fail. It owns the scripts on that line, and their judge."""

    def __init__(
        self, judge: Judge, terms: Terms, on_accept: Callable[[Script, str], None] = lambda _script, _axis: None
    ) -> None:
        self._judge, self.terms, self._on_accept = judge, terms, on_accept
        self._search = self._new_search(terms.strategies)
        self.path: list[Accepted] = []

    @property
    def judge(self) -> Judge:
        return self._judge

    def hand_to(self, judge: Judge) -> None:
        self._judge = judge

    def _new_search(self, strategies: Sequence[Strategy]) -> Search:
        jobs = self._judge.runner.options.jobs
        return Search(strategies, self._test, jobs, self.terms.deadline, self.terms.degradations)

    def _test(self, text: str, strategy: Strategy, cancel: Cancel) -> Facts | None:
        self.terms.on_test(strategy)
        return self._judge.test(text, strategy.name, cancel)

    def accept(self, script: Script, by: str, axis: str) -> None:
        self.path.append(Accepted(script.text, script.facts, by))
        logger.debug(f"{by}: {count_tokens(script.text)} tokens after {self._judge.runner.runs} runs")
        self._on_accept(script, axis)

    def run(self, script: Script, only: Sequence[Strategy] | None = None) -> Script:
        search = self._search if only is None else self._new_search(only)
        return search.run(script, lambda smaller, strategy: self.accept(smaller, strategy.name, strategy.axis))

    def explore(self, script: Script, strategies: Sequence[Strategy]) -> Script:
        """Search from a script that may lead nowhere, without taking its steps as results."""
        return self._new_search(strategies).run(script, lambda _script, _strategy: None)

    def back_out(self) -> Script | None:
        """The last accepted script that fails in a fresh process too, given that the very last does not.

        The quick test is misled by preloading, by luck, or by a hang that ends after all.
        """
        if len(self.path) == 1:
            return None
        steps = [(checks.with_expected(each.text, each.facts) or each.text, each.by) for each in self.path]
        good, self._judge = self._judge.go_back(steps, lambda: self.terms.is_late)
        logger.info(f"A step ({self.path[good + 1].by}) does not hold in a fresh process; going back to before it.")
        del self.path[good + 1 :]
        return Script(self.path[good].text, self.path[good].facts)
