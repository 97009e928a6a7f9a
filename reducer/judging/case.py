"""A case: a script, its criterion and its history. Each stage of a reduction is a function from one to the next."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.running.runner import Runner
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.core.tags import Tags


@dataclass(frozen=True)
class Accepted:
    """A script that was seen to fail as the input does. Its tree is not kept, since a history can be long."""

    text: str
    facts: Facts
    tags: Tags
    by: str  # the id of the strategy or the move that made it

    @classmethod
    def of(cls, script: Script, by: str) -> Accepted:
        return cls(script.text, script.facts, script.tags, by)

    def script(self) -> Script:
        return Script(self.text, self.facts, self.tags)


@dataclass(frozen=True)
class Case:
    history: tuple[Accepted, ...]  # from the input to the script that the case is at
    judge: Judge
    source: Judge  # for the user's own script
    observed: Outcome  # the run of that script
    flat: str = ""  # the flattened input, where the script descends from that
    good: Runner | None = None  # for --good
    needed: frozenset[str] = frozenset()  # the private strings of the script for which no stand-in will do
    is_pinned: bool = False  # the criterion has the operator of a wrong result, if there is one to be found

    @functools.cached_property
    def script(self) -> Script:
        return self.history[-1].script()

    @property
    def input_tokens(self) -> int:
        """With the modules beside the input that it imports."""
        return sum(map(count_tokens, [self.history[0].text, *self.judge.runner.siblings.values()]))

    def then(self, script: Script, by: str, judge: Judge | None = None) -> Case:
        return replace(self, history=(*self.history, Accepted.of(script, by)), judge=judge or self.judge)

    def from_source(self) -> Case:
        """Back at the user's own script."""
        judge = self.source.under(self.source.criterion, distrusted=self.judge.distrusted, guards=self.judge.guards)
        return replace(self, history=self.history[:1], judge=judge, flat="")

    def with_judges(self, **changes: Any) -> Case:
        return replace(self, judge=replace(self.judge, **changes), source=replace(self.source, **changes))
