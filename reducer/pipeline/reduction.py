"""One reduction, from the first run to the last file."""

from __future__ import annotations

import contextlib
import time

from loguru import logger

from reducer.errors import NothingToReduceError
from reducer.findings.other_failures import OtherFailures
from reducer.judging.judge import ALONE, Setting, digest
from reducer.judging.outcome import Outcome
from reducer.judging.shrinking import Accepted, Shrinking
from reducer.judging.signature import Signature
from reducer.options import AXES
from reducer.pipeline import observe, pin, reduce
from reducer.pipeline.flatten import flatten
from reducer.pipeline.verify import FLAKY_TRIALS, FlakyError, verify
from reducer.progress import Progress
from reducer.report import files
from reducer.result import Result
from reducer.running.runner import Runner
from reducer.storage import checkpoint
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import OutputFolder
from reducer.storage.journal import Journal
from strategies.core.script import Script
from strategies.core.size import STORED, count_tokens
from strategies.core.strategy import Strategy
from strategies.registry import strategies_for


class Reduction:
    def __init__(self, runner: Runner, folder: OutputFolder, progress: Progress) -> None:
        self._runner, self._options, self._folder, self._progress = runner, runner.options, folder, progress
        self._started = time.monotonic()
        self._deadline = self._options.budget and self._started + self._options.budget
        self._strategies = strategies_for(self._options.axes)

    def run(self, wanted: Signature | None = None) -> Result:
        """On an interrupt, the best script so far is on disk and `result.json` says that it is unfinished."""
        runner, folder = self._runner, self._folder
        folder.refuse_to_hold(runner.input.path)
        saved = (
            Checkpoint.load(folder, checkpoint.identity(runner.input, self._options)) if self._options.resume else None
        )
        self._progress.runs = lambda: runner.runs
        self._baseline = observe.establish(runner)
        self._judge = judge = self._baseline.judge
        if wanted and not wanted.matches(judge.signature, loosely=True):
            raise NothingToReduceError(f"fails in another way in a fresh process: {judge.signature.summary}")
        logger.debug(f"The signature:\n{judge.signature.describe()}")
        self._original = Script(runner.input.text, judge.facts(self._baseline.observed or self._baseline.first))
        self._journal = Journal(
            folder, runner, judge.signature, self._original, self._baseline.first.seconds, saved, self._started
        )
        try:
            self._prepare()
            return self._finish(self._search(pin.pin(self._shrinking, self._start())))
        except BaseException:
            with contextlib.suppress(OSError):
                self._journal.mark("interrupted")
            raise

    def _prepare(self) -> None:
        self._progress.signature = self._judge.signature.summary
        self._progress.first_tokens = self._progress.tokens = self._journal.state.before["tokens"]
        self._others = OtherFailures(self._folder, self._judge.signature)
        self._judge.rejected |= checkpoint.load_rejections(self._folder)
        self._judge.on_reject = self._rejected
        self._shrinking = Shrinking(self._judge, self._strategies, self._deadline, self._testing, self._accepted)
        self._shrinking.path.append(Accepted(self._original.text, self._original.facts, "input"))

    def _testing(self, strategy: Strategy) -> None:
        self._progress.axis, self._progress.activity = strategy.axis, strategy.name

    def _rejected(self, text: str, outcome: Outcome | None) -> None:
        checkpoint.save_rejection(self._folder, digest(text))
        if outcome:
            self._others.consider(text, outcome)

    def _accepted(self, script: Script, axis: str) -> None:
        self._progress.tokens = count_tokens(script.text)
        self._journal.accept(script, axis)

    def _work_on(self, flat: str) -> None:
        """A flattened script stands alone. The user's own may need its files and arguments."""
        self._journal.state.flat = flat
        self._judge.setting = ALONE if flat else Setting()

    def _start(self) -> Script:
        judge, state = self._judge, self._journal.state
        if state.current != self._original.text:
            self._work_on(state.flat)
            if outcome := judge.reproduce(state.current):
                script = Script(state.current, judge.facts(outcome))
                self._shrinking.accept(script, "resume", "python")
                return script
        self._work_on("")
        self._progress.activity = "flattening"
        # Flattening rewrites every axis, so it would undo --only and --skip.
        observed = self._baseline.observed if self._options.axes == AXES and not self._shrinking.is_late else None
        if observed is None or (flat := flatten(judge, observed)) is None:
            return self._original
        self._work_on(flat.text)
        self._journal.count_as_input(flat)
        if judge.rate < 1:  # what made it flaky may have been in the script
            judge.rate = max(judge.count_failures(flat.text, FLAKY_TRIALS), 1) / FLAKY_TRIALS
        self._shrinking.accept(flat, "flatten", "python")
        return flat

    def _search(self, script: Script) -> Script:
        script = reduce.to_fixpoint(self._shrinking, script)
        flat, tokens, needs_our_files = self._journal.state.flat, count_tokens(script.text), STORED in script.text
        gained_much = 3 * tokens < 2 * self._journal.state.before["tokens"]
        if not needs_our_files and (not flat or gained_much or self._shrinking.is_late):
            return script
        # The input may say the same in fewer words.
        self._judge.setting, self._judge.admits = Setting(), lambda _text: True
        other = self._shrinking.explore(self._original, self._strategies)
        if not needs_our_files and tokens <= count_tokens(other.text):
            self._work_on(flat)
            return script
        self._work_on("")
        del self._shrinking.path[1:]
        self._shrinking.accept(other, "source", "python")
        return reduce.to_fixpoint(self._shrinking, other)

    def _finish(self, script: Script) -> Result:
        while True:
            self._progress.activity, self._progress.axis = "verifying", ""
            result = self._journal.result("budget" if self._shrinking.is_late else "reduced", script)
            try:
                if verify(self._shrinking, script, self._original, result):
                    break
                script = self._backed_out()
            except FlakyError as error:
                logger.info(f"{error} Searching again, with repeats.")
            script = self._search(script)
        self._journal.keep(script.text, result.repro)
        for entry in self._judge.setting.beside or ():
            self._folder.copy_in(entry)
        result.runs, result.seconds = self._journal.state.runs, self._journal.state.seconds
        result.other_failures = self._others.found()
        steps = [self._journal.state.flat or self._original.text, *(each.text for each in self._shrinking.path[1:])]
        files.write(self._folder, result, self._original.text, steps)
        return result

    def _backed_out(self) -> Script:
        earlier = self._shrinking.back_out()
        if earlier is None:
            raise NothingToReduceError("The input fails under our hooks, but not in the same way without them.")
        if len(self._shrinking.path) == 1:
            self._work_on("")
        self._work_on(self._journal.state.flat)
        text = self._original.text if STORED in earlier.text else earlier.text
        self._journal.keep(text, text)
        return earlier
