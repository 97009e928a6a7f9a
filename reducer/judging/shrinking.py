"""Search, then check the result as a user would; back out of any step that the quick test got wrong."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from loguru import logger

from reducer.judging.judge import Judge
from reducer.running.job import Cancel
from reducer.search.delta import Search
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.core.strategy import Strategy
from strategies.registry import STRATEGIES


@dataclass(frozen=True)
class Accepted:
    text: str
    facts: Facts
    by: str


class Shrinking:
    """One line of descent from a script that is known to fail."""

    def __init__(
        self,
        judge: Judge,
        strategies: Sequence[Strategy],
        deadline: float | None,
        on_test: Callable[[Strategy], None],
        on_accept: Callable[[Script, str], None] = lambda _script, _axis: None,
    ) -> None:
        self.judge, self._on_test, self._on_accept = judge, on_test, on_accept
        self._strategies, self._deadline = strategies, deadline
        self._search = self._new_search(strategies)
        self.path: list[Accepted] = []

    def _new_search(self, strategies: Sequence[Strategy]) -> Search:
        return Search(strategies, self._test, self.judge.runner.options.jobs, self._deadline)

    def _test(self, text: str, strategy: Strategy, cancel: Cancel) -> Facts | None:
        self._on_test(strategy)
        return self.judge.test(text, strategy.name, cancel)

    @property
    def is_late(self) -> bool:
        return self._search.is_late()

    def sibling(self, judge: Judge) -> Shrinking:
        """Another line of descent, within the same budget."""
        return Shrinking(judge, STRATEGIES, self._deadline, self._on_test)

    def accept(self, script: Script, by: str, axis: str) -> None:
        self.path.append(Accepted(script.text, script.facts, by))
        logger.debug(f"{by}: {count_tokens(script.text)} tokens after {self.judge.runner.runs} runs")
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
        good = self.judge.last_sound([each.text for each in self.path], self._search.is_late)
        wrong = self.path[good + 1]
        logger.info(f"A step ({wrong.by}) does not hold in a fresh process; going back to before it.")
        self.judge.distrust(wrong.text, wrong.by)
        del self.path[good + 1 :]
        return Script(self.path[good].text, self.path[good].facts)
