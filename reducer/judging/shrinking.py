"""Search from a case; and back out of a step that the quick test got wrong."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from loguru import logger

from reducer.degradation import Degradations
from reducer.errors import LateError
from reducer.judging.case import Case
from reducer.search.cancel import Cancel
from reducer.search.delta import Memory, Search
from reducer.search.figures import Figures
from strategies import checks
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.core.strategy import Strategy

_LEAST_FOR_EXPERIMENTS = 3.0  # seconds


@dataclass(frozen=True)
class Terms:
    """What all searches of one reduction have in common."""

    strategies: Sequence[Strategy]
    deadline: float | None
    degradations: Degradations
    on_activity: Callable[[str, str], None] = lambda _words, _axis: None
    on_accept: Callable[[Case, Script, str], None] = lambda _case, _script, _axis: None
    on_keep: Callable[[Case, str | None], None] = lambda _case, _best: None  # of any other change to the case
    memory: Memory = field(default_factory=Memory)
    budget_ends: float = math.inf  # `deadline` is that of the search alone

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    @property
    def end(self) -> float:
        """When the experiments that begin now have to be done."""
        return max(self.budget_ends, time.monotonic() + _LEAST_FOR_EXPERIMENTS)

    def aside(self) -> Terms:
        """For a search whose steps are not results."""
        return Terms(
            self.strategies, self.deadline, self.degradations, self.on_activity, memory=Memory(cures=self.memory.cures)
        )


def accept(case: Case, script: Script, by: str, axis: str, terms: Terms) -> Case:
    before, after = count_tokens(case.history[-1].text), count_tokens(script.text)
    logger.debug(f"{by}: {after} tokens after {case.judge.runner.runs} runs")
    case.judge.cache.tally.add(by, Figures(tokens_gained=before - after))
    case = case.then(script, by)
    terms.on_accept(case, script, axis)
    return case


def shrink(case: Case, terms: Terms, only: Sequence[Strategy] | None = None) -> Case:
    """To a fixpoint of the strategies, or as far as the budget goes."""
    judge = case.judge

    def test(text: str, strategy: Strategy, cancel: Cancel) -> Facts | None:
        terms.on_activity(strategy.title, strategy.axis)
        return judge.test(text, strategy.id, cancel)

    def take(smaller: Script, strategy: Strategy) -> None:
        nonlocal case
        case = accept(case, smaller, strategy.id, strategy.axis, terms)

    strategies = terms.strategies if only is None else only
    search = Search(
        strategies, test, judge.runner.options.jobs, terms.deadline, terms.degradations, terms.memory, judge.has_passed
    )
    with contextlib.suppress(LateError):
        search.run(case.script, take)
    return case


def back_out(case: Case, terms: Terms) -> Case | None:
    """To the last accepted script that fails in a fresh process too, given that the very last does not.

    The quick test is misled by preloading, by luck, or by a hang that ends after all.
    """
    if len(case.history) == 1:
        return None
    steps = [(checks.with_expected(each.text, each.facts) or each.text, each.by) for each in case.history]
    good, judge = case.judge.go_back(steps, lambda: terms.is_late)
    logger.info(f"A step ({case.history[good + 1].by}) does not hold in a fresh process; going back to before it.")
    return replace(case, history=case.history[: good + 1], judge=judge)
