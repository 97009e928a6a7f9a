"""In a module of Relax or a traced model, find the failures behind one by taking its operators out.

The model is flattened once, with a build and a run after it. Each round removes operators from that script and reduces
what then fails. A removed value becomes an input only where an input is just as good; otherwise its users go too, so
that no failure is of our making.
"""

from __future__ import annotations

import ast
import collections
import re
from collections.abc import Mapping
from dataclasses import replace

from reducer.batch import tasks
from reducer.batch.rounds import Rounds
from reducer.batch.summary import Bucket, Class
from reducer.errors import NothingToReduceError
from reducer.judging.purposes import Purpose
from reducer.result import Result
from reducer.running.runner import Runner
from strategies.changes import excision
from strategies.core.script import Script
from strategies.core.syntax import assigned_name, find, is_build
from strategies.flatten.origin import CannotFlattenError

_MOST_ROUNDS = 40
_MOST_NARROW = 2  # cuts for one failure, after which its operator goes wherever it stands


class Cutting:
    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self._cuts: collections.Counter[int] = collections.Counter()

    def go(self, runner: Runner, result: Result, bucket: Bucket) -> str:
        """Go on from a script that has been reduced, and return why that ended."""
        seen = self._rounds.look(runner, Purpose.OBSERVE)
        observed = seen.outcome
        sources = (runner.input.text, *runner.siblings.values())
        builds = any(is_build(node) for source in sources for node in ast.walk(ast.parse(source)))
        try:
            last = seen.failure.last_step if seen.failure else None
            text = excision.whole_model(observed.record, observed.facts, last, runner.options.target, builds)
        except CannotFlattenError as error:
            return f"No failure behind it was looked for, since the model cannot be rewritten: {error}."
        return self._from(text, [each.variable for each in result.origin], bucket, observed.record.places)

    def _from(self, text: str, variables: list[str], bucket: Bucket, places: Mapping[str, str]) -> str:
        rounds = self._rounds
        for attempt in range(_MOST_ROUNDS):
            others: list[str] = []
            if removal := self._cut(text, variables, bucket):
                text, others = removal.text, removal.others
            elif variables or attempt:  # the user's script may name no binding, and then ours is reduced to find them
                return (
                    f"No further failure was looked for, since no operator can be removed to get past #{bucket.number}."
                )
            if not text:
                return "No operator is left to try."
            runner = rounds.runner_for(text, is_the_users=False)
            verdict = tasks.verdict_on(runner)
            if verdict.signature is None:
                return _ending(text, verdict)
            known = rounds.bucket_of(verdict.signature)
            if known is bucket and others and self._cuts[bucket.number] >= _MOST_NARROW:
                variables = others
                continue
            trace = _Trace(runner.input.text, places)
            try:
                bucket = rounds.reduce(runner, verdict.signature, trace, known)[1]
            except NothingToReduceError as error:
                return f"Stopped at a failure that could not be reduced: {error}"
            variables = trace.variables
        return f"Stopped after {_MOST_ROUNDS} rounds."

    def _cut(self, text: str, variables: list[str], bucket: Bucket) -> excision.Removal | None:
        facts = self._rounds.look(self._rounds.runner_for(text, is_the_users=False), Purpose.JUDGE).outcome.facts
        everywhere = bucket.kind is Class.MISSING or self._cuts[bucket.number] >= _MOST_NARROW
        removal = excision.without_trigger(Script(text, replace(facts, executes=True)), variables, everywhere)
        if removal:
            self._cuts[bucket.number] += 1
            bucket.places = (bucket.places or 0) + removal.places
        return removal


def _ending(text: str, verdict: tasks.Triage) -> str:
    if verdict.is_cut_short:
        return "Stopped at --budget."
    ending = _reach(text) if verdict.reason == tasks.PASSES else f"cannot be tried further ({verdict.reason})"
    if verdict.reason == tasks.UNCHECKED:
        ending = f"runs, but its result was not checked ({verdict.unchecked[0]['why']})"
    return f"With those operators taken out, the model {ending}. None that depends on a removed size was tried."


def _reach(text: str) -> str:
    """How far a script of ours that passes has taken the model."""
    if "VirtualMachine(" in text:
        return "passes"
    if any(map(is_build, ast.walk(ast.parse(text)))):
        return "builds, and was not run"
    return "passes the script's own steps, and was not built"


class _Trace:
    """From a place in a script of ours to one in the user's model. It remembers which variables it was asked about."""

    def __init__(self, text: str, places: Mapping[str, str]) -> None:
        self._places = places
        self._by_line = {each.lineno: assigned_name(each) for each in find(ast.parse(text), ast.Assign)}
        self.variables: list[str] = []

    def __call__(self, place: str) -> str:
        """A Relax binding of ours is known by its variable, and a torch operator by its line."""
        line = re.search(r"\.py:(\d+)", place)
        self.variables.append(self._by_line.get(int(line[1]), place) if line else place)
        return self._places.get(self.variables[-1], self.variables[-1])
