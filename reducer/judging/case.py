"""A case: a script, its judge and its history. Each stage of a reduction is a function from one to the next."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.requirements import Requirement, SameOperator
from reducer.judging.sighting import Sighting
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.core.tags import Tags

FLATTEN = "flatten"  # the move that makes the flattened script


@dataclass(frozen=True)
class Accepted:
    """A script that was seen to fail as the input does. Its tree is not kept, since a history can be long."""

    text: str
    facts: Facts
    tags: Tags
    by: str  # the id of the strategy or the move that made it
    criterion: Criterion  # the one that it met

    def script(self) -> Script:
        return Script(self.text, self.facts, self.tags)


@dataclass(frozen=True)
class Case:
    history: tuple[Accepted, ...]  # from the input to the script that the case is at
    judge: Judge
    observed: Outcome  # the run of the input
    needed: frozenset[str] = frozenset()  # the private strings of the script for which no stand-in will do
    hidden_failure: Sighting | None = None  # the one that the input has once its fault is corrected
    faulty_node: str = ""  # of the input's model, where the search is to begin

    @classmethod
    def starting_at(cls, script: Script, judge: Judge, observed: Outcome) -> Case:
        return cls((), judge, observed).then(script, "input")

    @functools.cached_property
    def script(self) -> Script:
        return self.history[-1].script()

    @property
    def flat(self) -> str:
        """The flattened input, where the script descends from that."""
        return self.history[1].text if len(self.history) > 1 and self.history[1].by == FLATTEN else ""

    @property
    def input_tokens(self) -> int:
        """The size of the input, with the modules beside it that it imports."""
        return sum(map(count_tokens, [self.history[0].text, *self.judge.runner.siblings.values()]))

    @functools.cached_property
    def source(self) -> Judge:
        """The judge for the user's own script."""
        return self.back_at(0).judge.requiring(*self.judge.criterion.all(SameOperator))

    def then(self, script: Script, by: str, judge: Judge | None = None) -> Case:
        judge = judge or self.judge
        step = Accepted(script.text, script.facts, script.tags, by, judge.criterion)
        return replace(self, history=(*self.history, step), judge=judge)

    def back_at(self, index: int) -> Case:
        """Return the case as it was at an earlier step, with all that has been learned since."""
        step = self.history[index]
        judge = self.judge.restarting(step.criterion.after(self.judge.criterion), step.facts)
        return replace(self, history=self.history[: index + 1], judge=judge)

    def requiring(self, *added: Requirement) -> Case:
        return replace(self, judge=self.judge.requiring(*added))

    def with_judge(self, **changes: Any) -> Case:
        return replace(self, judge=replace(self.judge, **changes))
