"""One reduction: its stages in order, from the first run to the last file."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace

from loguru import logger

from reducer.degradation import Degradations
from reducer.errors import CancelledError, LateError, NothingToReduceError, ResumeError
from reducer.findings.other_failures import OtherFailures
from reducer.findings.subject import Subject
from reducer.judging.command_judge import command_of
from reducer.judging.judge import Judge
from reducer.judging.shrinking import Accepted, Shrinking, Terms
from reducer.judging.signature import Signature
from reducer.judging.verdicts import Verdicts
from reducer.options import AXES
from reducer.pipeline import explain, flatten, needs, observe, reduce, verify
from reducer.probe import protocol
from reducer.progress import Progress
from reducer.report import files
from reducer.result import PassRepro, Result, Status
from reducer.running.runner import Runner
from reducer.search.cancel import Cancel
from reducer.storage import attachments, checkpoint
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import OF_A_REDUCTION, STATE, OutputFolder
from reducer.storage.journal import Journal
from strategies.core.script import Script
from strategies.core.size import count_tokens, measure
from strategies.core.strategy import Strategy
from strategies.registry import strategies_for

_SEARCH_SHARE = 0.75  # of --budget; the rest is for verifying and for the findings
_PLAIN_RUNS_TO_VERIFY = 2
_MOST_SAVED_STEP = 4000  # characters; variables are renamed only late, in short scripts
_LEAST_FOR_FINDINGS = 3.0  # seconds


class Reduction:
    """Owns the state of one reduction: which script and judge it is at, and what has degraded."""

    def __init__(
        self, runner: Runner, folder: OutputFolder, progress: Progress, trace: Callable[[str], str] = str
    ) -> None:
        """`trace` is for an input that we derived from the user's: see `Subject`."""
        self._trace = trace
        self._runner, self._options, self._folder, self._progress = runner, runner.options, folder, progress
        self._started = time.monotonic()
        self._degradations = Degradations()
        self._earlier_steps: list[str] = []
        self._terms = Terms(strategies_for(self._options.axes), None, self._degradations, self._testing)

    def run(self, wanted: Signature | None = None) -> Result:
        """On an interrupt, the best script so far is on disk and `result.json` says that it is unfinished."""
        runner, folder = self._runner, self._folder
        folder.refuse_to_hold(runner.input.path)
        folder.require_room_for(OF_A_REDUCTION)
        identity = checkpoint.identity(runner.input.digest, self._options)
        saved = Checkpoint.load(folder, identity) if self._options.resume else None
        self._progress.runs = lambda: runner.runs
        self._observe(wanted)
        resumed = self._resumed(saved) if saved else None
        self._open(saved if resumed else None)
        try:
            with contextlib.suppress(LateError):
                self._search(self._pinned(self._start(resumed)))
            return self._finish(self._latest)
        except BaseException:
            with contextlib.suppress(OSError):
                self._journal.mark("interrupted")
            raise

    @property
    def _latest(self) -> Script:
        return Script(self._shrinking.path[-1].text, self._shrinking.path[-1].facts)

    def _observe(self, wanted: Signature | None) -> None:
        observation = observe.observe(self._runner)
        self._source_judge, self._observed = observation.judge, observation.outcome
        if budget := self._options.budget:
            searching = min(_SEARCH_SHARE * budget, budget - _PLAIN_RUNS_TO_VERIFY * observation.judge.first.seconds)
            self._terms = replace(self._terms, deadline=self._started + searching)
        signature = observation.judge.signature
        if wanted and not wanted.is_refined_by(signature):
            raise NothingToReduceError(f"fails in another way in a fresh process: {signature.summary}")
        logger.debug(f"The signature:\n{signature.describe()}")
        self._original = Script(self._runner.input.text, observation.judge.facts(self._observed))
        for event in self._observed.all(protocol.Degraded):
            if event.what != protocol.NO_REFERENCE or signature.is_unjudged:
                self._degradations.add(event.what, event.why)
        starts_programs = self._options.test or self._observed.all(protocol.Spawned)
        if starts_programs and not self._runner.interpreter.has_overlays:
            self._warn_of_subprocesses()

    def _warn_of_subprocesses(self) -> None:
        if self._runner.interpreter.confines_programs:
            why = "this system allows no overlays, so they can write only in the scratch folder and --allow-write"
        elif self._options.test:
            why = "this kernel cannot confine them, so a candidate that the test runs may change your files"
        else:
            why = "this kernel cannot confine them, so a candidate may start them only with the input's arguments"
        logger.warning(f"{'--test' if self._options.test else 'The script'} starts other programs, and {why}.")
        self._degradations.add("confining subprocesses", why)

    def _resumed(self, saved: Checkpoint) -> flatten.Flat | None:
        """The saved script with its judge; None where it is not the failure that the input now has."""
        judge = self._source_judge
        if saved.stage and not Signature.from_json(saved.signature).is_refined_by(judge.signature):
            raise ResumeError(
                f"Cannot resume: the input failed with {saved.signature['summary']}, and now fails in another way. "
                "Start again without --resume."
            )
        if saved.stage and saved.pinned is None:  # the real values that pinning needs are gone
            saved.current, saved.flat = self._original.text, ""
        attachments.restore(self._folder, STATE, self._runner.interpreter.area, self._runner.tensors)
        criterion = judge.criterion.alone() if saved.flat else judge.criterion
        judge = judge.under(replace(criterion, pinned=saved.pinned or ""))
        if saved.current == self._original.text:
            return flatten.Flat(self._original, judge)
        if outcome := judge.reproduce(saved.current):
            return flatten.Flat(Script(saved.current, judge.facts(outcome)), judge)
        logger.info("The saved script is not the input's failure, so the search starts again from the input.")
        return None

    def _open(self, saved: Checkpoint | None) -> None:
        judge, folder = self._source_judge, self._folder
        sizes = measure(self._original)
        sizes = replace(sizes, tokens=sizes.tokens + sum(map(count_tokens, self._runner.siblings.values())))
        first = Result(
            status="running",
            input=str(self._runner.input.path),
            signature=judge.signature,
            repro=self._original.text,
            before=sizes,
            after=sizes,
            runs=0,
            seconds=0,
            plain_seconds=judge.first.seconds,
            forked=judge.criterion.setting.mode == "fork",
            history=[],
            timeout=self._options.timeout,
        )
        self._journal = Journal(folder, self._runner, first, saved, self._started)
        self._others = OtherFailures(folder, judge.signature, self._runner.secrets)
        verdicts = Verdicts(checkpoint.load_rejections(folder), lambda key: checkpoint.save_rejection(folder, key))
        self._source_judge = judge.under(
            judge.criterion, verdicts=verdicts, on_other=self._others.consider, deadline=self._terms.deadline
        )
        self._shrinking = Shrinking(self._source_judge, self._terms, self._accepted)
        self._shrinking.path.append(Accepted(self._original.text, self._original.facts, "input"))
        self._progress.signature = judge.signature.summary
        self._progress.first_tokens = self._progress.tokens = self._journal.state.before["tokens"]

    def _testing(self, strategy: Strategy) -> None:
        self._progress.axis, self._progress.activity = strategy.axis, strategy.name

    def _accepted(self, script: Script, axis: str) -> None:
        self._progress.tokens = count_tokens(script.text)
        self._journal.state.steps = [text for text in self._steps() if len(text) < _MOST_SAVED_STEP]
        self._journal.accept(script, axis)

    def _steps(self) -> list[str]:
        """Each script accepted since the search began, before --resume too."""
        return [*self._earlier_steps, *(each.text for each in self._shrinking.path[1:])]

    def _start(self, resumed: flatten.Flat | None) -> Script:
        if resumed and resumed.script is not self._original:
            self._shrinking.hand_to(self._source_judge.under(resumed.judge.criterion))
            self._earlier_steps = self._journal.state.steps
            self._shrinking.accept(resumed.script, "resume", "python")
            return resumed.script
        self._progress.activity = "flattening"
        self._journal.state.flat, self._journal.state.pinned, self._journal.state.pinned_steps = "", None, []
        # Flattening rewrites every axis, so it would undo --only and --skip.
        may_flatten = self._options.axes == AXES and not self._terms.is_late
        flat = flatten.flatten(self._source_judge, self._observed, self._degradations) if may_flatten else None
        if flat is None:
            return self._original
        self._journal.state.flat = flat.script.text
        self._journal.count_as_input(flat.script)
        is_flaky = flat.judge.criterion.rate < 1  # what made it so may have been in the script
        self._shrinking.hand_to(observe.with_measured_rate(flat.judge, flat.script.text, 0) if is_flaky else flat.judge)
        self._shrinking.accept(flat.script, "flatten", "python")
        return flat.script

    def _pinned(self, script: Script) -> Script:
        state = self._journal.state
        if state.pinned is None:
            script, pinned = reduce.first_wrong_operator(self._shrinking, script)
            if self._terms.is_late:
                return script
            state.pinned, state.pinned_steps = pinned, reduce.needed_steps(self._shrinking.judge, script)
            self._journal.keep(state.current, state.best)
        for_source, judge = self._source_judge, self._shrinking.judge
        self._source_judge = for_source.under(replace(for_source.criterion, pinned=state.pinned))
        self._shrinking.hand_to(
            judge.under(replace(judge.criterion, pinned=state.pinned, pinned_steps=tuple(state.pinned_steps)))
        )
        return script

    def _search(self, script: Script) -> Script:
        script = reduce.to_fixpoint(self._shrinking, script)
        tokens, signature = count_tokens(script.text), self._source_judge.signature
        has_gained = tokens < self._journal.state.before["tokens"]
        is_restated = signature.audited or not signature.fatal  # then only the flattened script ends in its failure
        if not self._journal.state.flat or has_gained or is_restated or self._terms.is_late:
            return script
        # The input may say the same in fewer words.
        other = Shrinking(self._source_judge, self._terms).run(self._original)
        if tokens <= count_tokens(other.text):
            return script
        self._leave_flattened()
        self._shrinking.accept(other, "source", "python")
        return reduce.to_fixpoint(self._shrinking, other)

    def _leave_flattened(self) -> None:
        self._journal.state.flat = ""
        self._earlier_steps = []
        del self._shrinking.path[1:]
        self._shrinking.hand_to(
            self._source_judge.under(self._source_judge.criterion, distrusted=self._shrinking.judge.distrusted)
        )

    def _verified(self, script: Script) -> tuple[Script, str, verify.Verified, Status]:
        while True:
            self._progress.activity, self._progress.axis = "verifying", ""
            judge = self._shrinking.judge.under(self._shrinking.judge.criterion, deadline=math.inf)
            self._shrinking.hand_to(judge)
            status: Status = "budget" if self._terms.is_late else "reduced"
            text = verify.deliverable(judge, script)
            self._journal.keep(script.text, text)
            try:
                if verified := verify.verify(judge, text, self._terms.is_late):
                    return script, text, verified, status
                script = self._backed_out()
            except verify.FlakyError:
                self._shrinking.hand_to(observe.with_measured_rate(judge, text, known_failures=0))
            if not self._terms.is_late:
                script = self._search(script)

    def _backed_out(self) -> Script:
        earlier = self._shrinking.back_out()
        if earlier is None:
            raise NothingToReduceError("The input fails under our hooks, but not in the same way without them.")
        if len(self._shrinking.path) == 1 and self._journal.state.flat:
            self._degradations.add("flattening", "the flattened script does not fail alike in a fresh process")
            self._leave_flattened()
        self._journal.keep(earlier.text, verify.deliverable(self._shrinking.judge, earlier))
        return earlier

    def _finish(self, script: Script) -> Result:
        script, text, verified, status = self._verified(script)
        judge, setting = verified.judge, verified.judge.criterion.setting
        copied = needs.deliver(judge, self._folder)
        if not needs.holds_where_delivered(judge, text, self._folder):
            why = "repro.py fails only in the place of the input: it reads what has no place in the output folder"
            self._degradations.add("copying the files that it needs", why)
        if status != "budget" and not verify.can_pass(judge, script, text):
            self._degradations.add("writing the expected value", "the assertion fails on the reference's result too")
        if verified.signature.is_silent:
            self._degradations.add("ending repro.py in an assertion", "it shows the fault, and exits with 0")
        result = replace(
            self._journal.result(status, Script(text, script.facts), verified.signature),
            verified=True,
            failures=verified.failures,
            trials=verified.trials,
            needs=copied + ([protocol.TENSORS] if attachments.names(text) else []),
            arguments=list(setting.arguments or ()),
            other_failures=self._others.found(),
            pass_repro=PassRepro(reason="it could not be finished"),
        )
        if self._options.test:
            name, command = command_of(self._runner)
            result = replace(result, script_name=name, test=command)
        self._journal.write(replace(result, status="running"))
        result = self._explained(result, script, judge)
        if self._runner.interpreter.is_closed:  # a batch was interrupted, which cut the findings short
            raise CancelledError
        steps = [self._journal.state.flat or self._original.text, *self._steps()]
        self._journal.keep(script.text, text)
        result = replace(result, runs=self._journal.state.runs, seconds=self._journal.state.seconds)
        return files.write(self._folder, result, steps, self._runner.secrets, self._degradations)

    def _explained(self, result: Result, script: Script, judge: Judge) -> Result:
        self._progress.activity = "looking for the cause"
        cancel, budget = Cancel(), self._options.budget
        seconds = budget and max(self._started + budget - time.monotonic(), _LEAST_FOR_FINDINGS)
        subject = Subject(
            result,
            script,
            judge.under(judge.criterion, cancel=cancel, on_other=lambda _text, _outcome: None),
            self._source_judge.under(self._source_judge.criterion, cancel=cancel, deadline=math.inf),
            self._observed,
            [self._journal.state.flat, *self._steps()],
            replace(self._terms, deadline=seconds and time.monotonic() + seconds / 2),
            self._trace,
        )
        return explain.explain(subject, cancel, seconds)
