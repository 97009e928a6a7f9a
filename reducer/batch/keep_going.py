"""`--keep-going`: after each failure of one model, take its trigger out and go on.

The model is flattened once, with a build and a run after it. Each round removes operators from that script and reduces
what then fails. A removed value becomes an input only where an input is just as good; otherwise its users go too, so
that no failure is of our making.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from reducer.batch import tasks
from reducer.batch.summary import Bucket, Summary
from reducer.batch.tasks import Attempt
from reducer.errors import LateError, NothingToReduceError, ResumeError
from reducer.inputs import imports, reading
from reducer.judging import outcome as outcomes
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.pipeline import reduction, refusals
from reducer.probe.protocol import Watch
from reducer.progress import Progress
from reducer.result import Result
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits, Runner, Setting
from reducer.storage import checkpoint
from reducer.storage.folder import OutputFolder
from strategies.changes import excision
from strategies.core.script import Script
from strategies.core.syntax import assigned_name, find, is_build
from strategies.flatten.origin import CannotFlattenError

_MOST_ROUNDS = 40
_NO_TIME = 0.01  # a budget has to be above zero


def run(path: Path, output: Path, options: Options, progress: Progress) -> Summary:
    given = reading.read(path, options.target, options.inputs, options.trust_pickle)
    with (
        Interpreter(options.python, options.jobs, imports.libraries(given)) as interpreter,
        OutputFolder(output) as folder,
    ):
        folder.refuse_to_hold(path)
        progress.runs = lambda: interpreter.runs
        walk = _Walk(Runner(interpreter, given, options), folder, progress)
        try:
            ending = walk.go()
        except LateError:
            ending = "Stopped at --budget."
        except KeyboardInterrupt:
            summary = walk.summary("Interrupted; go on with --resume.")
            earlier = folder.read_json("summary.json") or {}
            if len(summary.buckets) > len(earlier.get("buckets", ())):
                summary.save(folder)
            raise
        summary = walk.summary(ending)
        summary.save(folder)
        return summary


class _Walk:
    def __init__(self, first: Runner, folder: OutputFolder, progress: Progress) -> None:
        self._first, self._folder, self._progress = first, folder, progress
        self._setting = Setting(mode="fork" if first.interpreter.can_fork() else "fresh")
        self._buckets: list[Bucket] = []

    def summary(self, ending: str) -> Summary:
        return Summary(sorted(self._buckets, key=lambda bucket: bucket.is_unsupported), {}, [ending])

    def go(self) -> str:
        """Returns why it ended."""
        observed = self._run(self._first.input.text, Watch(observe=True, audit=True))
        signature = refusals.choose(self._first, observed, self._setting)
        if signature is None:
            raise refusals.refusal(self._first, observed)
        checkpoint.open_batch(self._folder, self._first.input.digest, self._first.options)
        result = self._reduce(self._first, signature, str)
        variables = [each.variable for each in result.origin]
        sources = (self._first.input.text, *self._first.siblings.values())
        builds = any(is_build(node) for source in sources for node in ast.walk(ast.parse(source)))
        try:
            target = self._first.options.target
            text = excision.whole_model(observed.record, observed.facts, signature.last_step, target, builds)
        except CannotFlattenError as error:
            return f"Stopped after the first failure, since the model cannot be rewritten: {error}."
        return self._rounds(text, variables, observed.record.places)

    def _rounds(self, text: str, variables: list[str], places: Mapping[str, str]) -> str:
        bucket, is_widened = self._buckets[0], False
        for _ in range(_MOST_ROUNDS):
            script = Script(text, replace(self._run(text, Watch()).facts, executes=True))
            removal = excision.without_trigger(script, variables, is_widened)
            if removal is None:
                return f"Stopped, since nothing more can be taken out for: {bucket.signature.summary}"
            text, bucket.places = removal.text, (bucket.places or 0) + removal.places
            if not text or self._time_left() == _NO_TIME:
                return "Stopped at --budget." if text else "No operator is left to try."
            runner = self._runner_for(text)
            verdict = tasks.verdict_on(runner)
            if verdict.is_cut_short:
                return "Stopped at --budget."
            if verdict.signature is None:
                passes = verdict.reason == tasks.PASSES
                ending = _reach(text) if passes else f"cannot be tried further ({verdict.reason})"
                if verdict.reason == tasks.UNCHECKED:
                    ending = f"runs, but its result was not checked ({verdict.unchecked[0]['why']})"
                return f"What is left of the model {ending}. Any operator that depends on a removed size was not tried."
            known = next((each for each in self._buckets if each.signature.is_grouped_with(verdict.signature)), None)
            is_widened = known is bucket and not is_widened and bool(removal.others)
            if is_widened:  # the same operator fails in other surroundings too
                variables = removal.others
                continue
            trace = _Trace(text, places)
            try:
                self._reduce(runner, verdict.signature, trace, known)
            except NothingToReduceError as error:
                return f"Stopped at a failure that could not be reduced: {error}"
            variables = trace.variables
            bucket = known or self._buckets[-1]
        return f"Stopped after {_MOST_ROUNDS} rounds."

    def _time_left(self) -> float | None:
        budget = self._first.options.budget
        return budget and max(budget - self._progress.seconds, _NO_TIME)

    def _runner_for(self, text: str) -> Runner:
        given = replace(self._first.input, text=text, digest=hashlib.sha256(text.encode()).hexdigest(), files=())
        options = replace(self._first.options, signature=None, arguments=(), good=None, budget=self._time_left())
        return Runner(self._first.interpreter, given, options)

    def _run(self, text: str, watch: Watch) -> Outcome:
        budget = self._first.options.budget
        deadline = self._progress.started + budget if budget and self._buckets else None
        limits = Limits(self._first.options.timeout, deadline=deadline)
        return outcomes.read(self._first.run(text, self._setting, watch, limits))

    def _reduce(
        self, runner: Runner, signature: Sighting, trace: Callable[[str], str], known: Bucket | None = None
    ) -> Result:
        """A failure that has its bucket is reduced again only to learn where it is."""
        name = f"buckets/{len(self._buckets) + 1:02}-{signature.slug}"
        if known:
            name = f"{known.folder}/members/{runner.input.digest[:8]}"
        self._progress.signature, self._progress.done = signature.summary, len(self._buckets)
        with OutputFolder(self._folder.make_folder(name)) as folder, contextlib.closing(runner):
            try:
                result = reduction.run(runner, folder, self._progress, signature, trace)
            except ResumeError:  # an earlier round has gone another way
                afresh = Runner(runner.interpreter, runner.input, replace(runner.options, resume=False))
                result = reduction.run(afresh, folder, self._progress, signature, trace)
        if not known:
            origin = result.to_json()["origin"]
            self._buckets.append(
                Bucket(result.signature, [runner.input.path.name], name, Attempt.of(result), origin=origin)
            )
        return result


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
        """An ONNX node or a Relax binding of ours is known by its variable, and a torch operator by its line."""
        line = re.search(r"\.py:(\d+)", place)
        self.variables.append(self._by_line.get(int(line[1]), place) if line else place)
        return self._places.get(self.variables[-1], self.variables[-1])
