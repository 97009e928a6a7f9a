"""Run a stored result under the build that is in use now. It answers in plain data, like the other tasks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from reducer.batch import tasks
from reducer.errors import BadInputError, LateError
from reducer.inputs import reading
from reducer.inputs.text import decode
from reducer.judging import outcome as outcomes
from reducer.judging.criterion import Criterion
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.probe.protocol import Mode, Watch
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits, Runner, Setting
from reducer.storage.earlier import Stored

State = Literal["fails", "fixed", "other", "stale"]


@dataclass(frozen=True)
class Revisit:
    state: State | None = None  # None where no run tells
    reason: str = ""
    signature: Sighting | None = None  # how it fails here
    ingredients: tuple[str, ...] = ()


def revisit(interpreter: Interpreter, stored: Stored, options: Options, is_thorough: bool) -> Revisit:
    """Where it is thorough, `fixed` also rests on a fresh process."""
    if stored.signature.kind == "test":
        return Revisit(reason="it was reduced under --test, which alone can tell its failure")
    try:
        visit = _Visit(interpreter, stored, replace(options, arguments=stored.arguments))
        found = visit.find(is_thorough)
        return replace(found, reason=visit.origins.masker().masked(found.reason)) if found.reason else found
    except BadInputError as error:
        return Revisit(reason=str(error))
    except LateError:
        return Revisit(reason="--budget ran out")


class _Visit:
    def __init__(self, interpreter: Interpreter, stored: Stored, options: Options) -> None:
        self._interpreter, self._stored, self._options = interpreter, stored, options
        self._mode: Mode = "fork" if stored.was_forked and interpreter.can_fork() else "fresh"

    def _run(self, name: str, mode: Mode) -> Outcome:
        patience = self._options.timeout or tasks.PATIENCE
        if self._options.budget and self._options.budget < 1:
            raise LateError
        path = self._stored.folder / name
        undriven = replace(reading.read(path), text=decode(path, path.read_bytes()))  # it may only define a module
        runner = Runner(self._interpreter, undriven, self._options, self._stored.folder)
        watch = Watch(facts=False, audit=True, blame=True)
        self.origins = runner.origins
        return outcomes.read(runner.run(runner.input.text, Setting(mode=mode), watch, Limits(patience)))

    def find(self, is_thorough: bool) -> Revisit:
        before = self._stored.signature
        for _ in range(Criterion(before, rate=self._stored.rate).repeats):
            outcome = self._run("repro.py", self._mode)
            if outcome.failures or outcome.code:
                break
        same = next((each for each in (*outcome.failures, *outcome.foreseen) if _is_still(before, each)), None)
        if same:
            return Revisit("fails", "", same, tasks.ingredients_of(outcome))
        if outcome.failures or outcome.code:
            return self._failing_otherwise(outcome)
        if before.comparison and outcome.unchecked and "assert" not in self._stored.repro:
            return Revisit(reason=f"its result could not be checked: {outcome.unchecked[0].why}")
        if is_thorough and self._run("repro.py", "command").code:
            return self._failing_afresh()
        return Revisit("fixed")

    def _failing_afresh(self) -> Revisit:
        if self._mode == "fresh":
            return Revisit("other", "it fails in a plain run, and not under our hooks")
        self._mode = "fresh"
        return self.find(is_thorough=True)

    def _failing_otherwise(self, outcome: Outcome) -> Revisit:
        failure = next(iter(outcome.failures), None)
        if (self._stored.folder / "passing.py").is_file():
            twin = self._run("passing.py", self._mode)
            if twin.code or twin.failures:
                return Revisit("stale", f"passing.py does not pass either: {twin.summary}")
        elif failure is None or failure.is_outside_the_work:
            return Revisit("stale", f"it has no twin, and fails outside any step of TVM's: {outcome.summary}")
        return Revisit("other", outcome.summary, failure, tasks.ingredients_of(outcome))


def _is_still(before: Sighting, now: Sighting) -> bool:
    if before.kind == "structure":  # `result.json` does not say which part
        return (before.kind, before.summary) == (now.kind, now.summary)
    if before.kind == "mismatch":
        return now.kind == "mismatch"
    was_own_check = before.name == "AssertionError" and not before.identity.python
    if was_own_check and now.kind in ("mismatch", "structure"):
        return True
    if before.running_pass == "_pipeline":  # which only holds the pass that fails
        before = replace(before, identity=replace(before.identity, running_pass=now.running_pass))
    return before.has_the_names_of(now)
