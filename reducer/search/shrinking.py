"""Shrink a case: run the search with its judge, and record what the search accepts and learns."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from loguru import logger

from reducer.cancel import Cancel
from reducer.degradation import Degradations
from reducer.errors import LateError
from reducer.judging.case import Case
from reducer.judging.figures import Figures
from reducer.judging.lessons import NeverEdit
from reducer.judging.requirements import Candidate
from reducer.judging.verdict import Answer, Verdict
from reducer.search.delta import Search
from reducer.search.guard import spoils_a_passing_script
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.core.strategy import Strategy

_LEAST_FOR_EXPERIMENTS = 3.0  # seconds


@dataclass(frozen=True)
class SearchContext:
    """What all searches of one reduction have in common."""

    strategies: Sequence[Strategy]
    deadline: float | None
    degradations: Degradations
    on_activity: Callable[[str, str], None] = lambda _words, _axis: None
    on_accept: Callable[[Case, Script, str], None] = lambda _case, _script, _axis: None
    on_keep: Callable[[Case, str | None], None] = lambda _case, _best: None  # of any other change to the case
    failed: set[tuple[str, str]] = field(default_factory=set)  # single edits, by strategy and label; see Search
    retries: bool = True  # whether those are tried again at the end
    budget_ends: float = math.inf  # `deadline` is that of the search alone

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    @property
    def end(self) -> float:
        """When the experiments that begin now have to be done."""
        return max(self.budget_ends, time.monotonic() + _LEAST_FOR_EXPERIMENTS)

    def aside(self) -> SearchContext:
        """For a search whose steps are not results."""
        return SearchContext(self.strategies, self.deadline, self.degradations, self.on_activity)


def accept(case: Case, script: Script, by: str, axis: str, context: SearchContext) -> Case:
    before, after = count_tokens(case.history[-1].text), count_tokens(script.text)
    logger.debug(f"{by}: {after} tokens after {case.judge.runner.runs} runs")
    case.judge.cache.tally.add(by, Figures(tokens_gained=before - after))
    case = case.then(script, by)
    context.on_accept(case, script, axis)
    return case


def shrink(case: Case, context: SearchContext, only: Sequence[Strategy] | None = None) -> Case:
    """To a fixpoint of the strategies, or as far as the budget goes."""

    def test(candidate: Candidate, strategy: Strategy, cancel: Cancel) -> Verdict:
        context.on_activity(strategy.title, strategy.axis)
        verdict = case.judge.test(candidate, cancel)
        if verdict.is_same and strategy.sets_up and spoils_a_passing_script(case.judge, strategy, candidate):
            return Verdict(Answer.OTHER, "the same edit makes a passing script fail")
        return verdict

    def take(smaller: Script, strategy: Strategy) -> None:
        nonlocal case
        case = accept(case, smaller, strategy.id, strategy.axis, context)

    def forbid(cure: Candidate) -> None:
        nonlocal case
        case = case.requiring(NeverEdit(cure.by, *cure.edits))
        context.on_keep(case, None)

    strategies = context.strategies if only is None else only
    jobs = case.judge.runner.options.jobs
    search = Search(strategies, test, jobs, context.deadline, context.degradations, context.failed, context.retries)
    with contextlib.suppress(LateError):
        search.run(case.script, take, forbid)
    return case


def tested(case: Case, script: Script | None, by: str) -> Script | None:
    """Return the script with its facts if it meets the case's criterion. It need not be smaller."""
    if script is None:
        return None
    verdict = case.judge.test(Candidate(script, by=by), Cancel())
    return Script(script.text, verdict.facts, script.tags) if verdict.is_same else None
