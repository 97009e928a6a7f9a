"""One reduction, from the first run to the last file."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor

from loguru import logger

from reducer import baseline, detours, report
from reducer.engine.judge import ALONE, Judge, Setting, digest
from reducer.engine.shrinking import Accepted, Shrinking
from reducer.errors import BadInputError, NothingToReduceError
from reducer.findings import builds, controls, descent, needs
from reducer.findings.other_failures import OtherFailures
from reducer.flattening import flatten
from reducer.formatting import formatted
from reducer.options import AXES
from reducer.progress import Progress
from reducer.result import PassRepro, Result, Status
from reducer.running.outcome import Outcome
from reducer.running.runner import Runner
from reducer.signature.signature import Signature
from reducer.storage import checkpoint
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import OutputFolder
from strategies import ingredients
from strategies.core.script import Script
from strategies.core.size import STORED, Sizes, count_tokens, measure
from strategies.core.strategy import Strategy
from strategies.registry import strategies_for

_TRIALS, _FLAKY_TRIALS = 3, 10  # runs of the result from which its rate is told


class Reduction:
    def __init__(self, runner: Runner, folder: OutputFolder, progress: Progress) -> None:
        self._runner, self._options, self._folder, self._progress = runner, runner.options, folder, progress
        self._started = time.monotonic()
        self._deadline = self._options.budget and self._started + self._options.budget
        self._identity = checkpoint.identity(runner.input, runner.options)

    def run(self, known: tuple[Outcome, Signature] | None = None) -> Result:
        """On an interrupt, the best script so far is on disk and `result.json` says that it is unfinished."""
        self._folder.refuse_to_hold(self._runner.input.path)
        saved = Checkpoint.load(self._folder, self._identity) if self._options.resume else None
        self._progress.runs = lambda: self._runner.runs
        self._baseline = baseline.establish(self._runner, known)
        self._judge = self._baseline.judge
        self._progress.signature = self._judge.signature.summary
        logger.info(f"Reducing: {self._judge.signature.summary}")
        self._open(saved)
        try:
            return self._finish(self._search(self._start(resumed=saved is not None)))
        except BaseException:
            with contextlib.suppress(OSError):
                self._folder.write_json("result.json", self._result("interrupted", Script(self._state.best)).to_json())
            raise

    def _open(self, saved: Checkpoint | None) -> None:
        judge, given, observed = self._judge, self._runner.input, self._baseline.observed
        self._original = Script(given.text, judge.facts(observed or self._baseline.first))
        if saved is None:
            self._folder.start_afresh()
            sizes = dataclasses.asdict(measure(self._original))
            sizes["tokens"] += sum(map(count_tokens, self._runner.siblings.values()))
            saved = Checkpoint(self._identity, judge.signature.to_json(), given.text, given.text, before=sizes)
        elif not Signature.from_json(saved.signature).matches(judge.signature, loosely=True):
            raise BadInputError(
                f"Cannot resume: the input failed with {saved.signature['summary']}, and now fails in another way. "
                "Start again without --resume."
            )
        self._state, self._earlier = saved, (saved.runs, saved.seconds)
        self._others = OtherFailures(self._folder, judge.signature)
        judge.rejected |= checkpoint.load_rejections(self._folder)
        judge.on_reject = self._rejected
        self._shrinking = Shrinking(judge, strategies_for(self._options.axes), self._deadline, self._testing, self._accepted)
        self._progress.first_tokens = saved.before["tokens"]
        self._shrinking.path.append(Accepted(given.text, self._original.facts, "input"))
        self._save()
        self._folder.write_json("result.json", self._result("running", Script(saved.best)).to_json())

    def _testing(self, strategy: Strategy) -> None:
        self._progress.axis, self._progress.activity = strategy.axis, strategy.name

    def _rejected(self, text: str, outcome: Outcome | None) -> None:
        checkpoint.save_rejection(self._folder, digest(text))
        if outcome:
            self._others.consider(text, outcome)

    def _accepted(self, script: Script, axis: str) -> None:
        sizes = measure(script)
        logger.debug(f"{self._shrinking.path[-1].by}: {sizes.tokens} tokens after {self._runner.runs} runs")
        self._state.history.append({"seconds": round(self._seconds, 2), "axis": axis, **dataclasses.asdict(sizes)})
        self._progress.tokens = sizes.tokens
        if STORED not in script.text:  # such a script would not outlive our temporary folder
            self._state.current = script.text
            self._state.best = min(script.text, self._state.best, key=count_tokens)
            self._save()

    def _save(self) -> None:
        self._state.runs, self._state.seconds = self._earlier[0] + self._runner.runs, self._seconds
        self._state.save(self._folder)
        self._folder.write("repro.py", self._state.best)
        self._progress.tokens = self._progress.tokens or count_tokens(self._state.best)

    @property
    def _seconds(self) -> float:
        return self._earlier[1] + time.monotonic() - self._started

    @property
    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def _start(self, resumed: bool) -> Script:
        judge, state = self._judge, self._state
        if resumed and state.current != self._original.text:
            judge.setting = ALONE if state.flat else Setting()
            if outcome := judge.reproduce(state.current):
                script = Script(state.current, judge.facts(outcome))
                self._shrinking.accept(script, "resume", "python")
                return script
            judge.setting = Setting()
        self._progress.activity = "flattening"
        # Flattening rewrites every axis, so it would undo --only and --skip.
        wanted = self._baseline.observed and len(self._options.axes) == len(AXES) and not self._is_late
        flat = flatten(judge, self._baseline.observed) if wanted and self._baseline.observed else None
        if flat is None:
            return self._original
        state.flat, judge.setting = flat.text, ALONE
        evaluated = dataclasses.asdict(measure(flat))
        state.before |= {name: max(size, state.before[name]) for name, size in evaluated.items() if name not in ("lines", "tokens")}
        if judge.rate < 1:  # what made it flaky may have been in the script
            judge.rate = max(judge.count_failures(flat.text, _FLAKY_TRIALS), 1) / _FLAKY_TRIALS
        self._shrinking.accept(flat, "flatten", "python")
        return flat

    def _search(self, script: Script) -> Script:
        script = self._fixpoint(script)
        if not self._state.flat or self._is_late and STORED not in script.text:
            return script
        unusable = STORED in script.text
        if not unusable and 2 * count_tokens(script.text) < self._state.before["tokens"]:
            return script
        # Flattening did not gain much: the input may say the same in fewer words.
        self._judge.setting = Setting()
        other = self._shrinking.explore(self._original, strategies_for(self._options.axes))
        if unusable or count_tokens(other.text) < count_tokens(script.text):
            self._state.flat = ""
            del self._shrinking.path[1:]
            self._shrinking.accept(other, "source", "python")
            return self._fixpoint(other)
        self._judge.setting = ALONE
        return script

    def _fixpoint(self, script: Script) -> Script:
        moves = [detours.inlined_siblings] * len(self._runner.siblings) if "python" in self._options.axes else []
        moves += [detours.shorter_pipeline] * ("passes" in self._options.axes)
        script = self._shrinking.run(script)
        for move in moves:
            if not self._is_late and (moved := move(self._shrinking, script)):
                self._shrinking.accept(moved, move.__name__, "passes" if move is detours.shorter_pipeline else "python")
                script = self._shrinking.run(moved)
        return script

    def _finish(self, script: Script) -> Result:
        while (result := self._verified(script)) is None:
            earlier = self._shrinking.back_out()
            if earlier is None:
                raise NothingToReduceError("The input fails under our hooks, but not in the same way without them.")
            self._state.best = self._state.current = self._original.text if STORED in earlier.text else earlier.text
            if len(self._shrinking.path) == 1:
                self._state.flat = ""
            self._judge.setting = ALONE if self._state.flat else Setting()
            self._save()
            script = self._search(earlier)
        self._state.best = result.repro
        self._save()
        for entry in self._judge.setting.beside or ():
            self._folder.copy_in(entry)
        result.runs, result.seconds, result.other_failures = self._state.runs, self._seconds, self._others.found()
        report.write(self._folder, result, self._original, [self._state.flat, *(each.text for each in self._shrinking.path)])
        return result

    def _verified(self, script: Script) -> Result | None:
        """The fresh run takes seconds, so all else that the report needs is found out beside it."""
        judge, late = self._judge, self._is_late
        self._progress.activity, self._progress.axis = "verifying", ""
        text = formatted(script.text)
        judge.setting = needs.least_setting(judge, text)
        with ThreadPoolExecutor(1) as pool:
            plain = pool.submit(judge.confirm, text)
            result = self._result("budget" if late else "reduced", script)
            result.repro, result.after = text, dataclasses.replace(result.after, **_extent(text))
            if not late and not self._is_reliable(result):
                pool.shutdown(wait=False)
                return self._verified(self._search(script))
            self._investigate(result, script, late)
            self._progress.activity = "verifying"
            if (confirmed := plain.result()) is None:
                return None
        result.verified, result.output = True, confirmed.output
        result.failures, result.trials = result.failures + (judge.rate >= 1), result.trials + (judge.rate >= 1)
        return result

    def _is_reliable(self, result: Result) -> bool:
        """Count how often the result fails. False where that shows that the search trusted single runs wrongly."""
        judge = self._judge
        slow = judge.signature.kind in ("hang", "test") or self._runner.mode == "fresh"
        result.trials = 0 if slow and judge.rate >= 1 else _TRIALS if judge.rate >= 1 else _FLAKY_TRIALS
        result.failures = judge.count_failures(result.repro, result.trials)
        if judge.rate < 1 or result.failures == result.trials:
            return True
        failures = result.failures + judge.count_failures(result.repro, _FLAKY_TRIALS - result.trials)
        if not failures:
            return True  # not flaky but wrong, which the fresh run will find
        logger.info(f"The failure is flaky: {failures} of {_FLAKY_TRIALS} runs. Searching again, with repeats.")
        judge.rate = failures / _FLAKY_TRIALS
        judge.rejected.clear()
        return False

    def _investigate(self, result: Result, script: Script, late: bool) -> None:
        judge = self._judge
        result.needs = [entry.name for entry in judge.setting.beside or ()]
        result.arguments = list(judge.setting.arguments or ())
        result.environment = builds.environment(self._runner)
        remaining = ingredients.options(script.facts.context)
        result.irrelevant = [each for each in ingredients.options(self._original.facts.context) if each not in remaining]
        result.ingredients = sorted(ingredients.vocabulary(script))
        if late:
            result.pass_repro = PassRepro(reason="--budget ran out")
            return
        inspected = descent.inspect(judge, result.repro) if "tvm" in result.repro and self._baseline.observed and self._baseline.observed.record.steps else None
        if inspected:
            result.signature = judge.failure(inspected) or result.signature
            result.ill_formed_after = inspected.ill_formed_after
            result.target = next((step.target for step in inspected.record.steps.values() if step.target), "").strip("'")
        result.pass_repro = descent.descend(judge, script, inspected, self._pass_shrinking)
        result.controls = controls.run(judge, script)
        result.other_builds = [builds.try_on(python, judge, result.repro) for python in self._options.also_on]

    def _pass_shrinking(self, judge: Judge) -> Shrinking:
        def testing(strategy: Strategy) -> None:
            self._progress.axis, self._progress.activity = strategy.axis, f"repro_pass.py: {strategy.name}"

        return Shrinking(judge, strategies_for(AXES), self._deadline, testing)

    def _result(self, status: Status, script: Script) -> Result:
        return Result(
            status=status,
            input=str(self._runner.input.path),
            signature=self._judge.signature,
            repro=script.text,
            before=Sizes(**self._state.before),
            after=measure(script),
            runs=self._earlier[0] + self._runner.runs,
            seconds=self._seconds,
            plain_seconds=self._baseline.first.seconds,
            forked=self._runner.mode == "fork",
            history=self._state.history,
            timeout=self._options.timeout,
        )


def _extent(text: str) -> dict[str, int]:
    sizes = measure(Script(text))
    return {"lines": sizes.lines, "tokens": sizes.tokens}
