"""`--keep-going`: mend each failure of one model in the user's own script, and go on until the model runs."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path

from reducer import machine
from reducer.batch.cutting import Cutting
from reducer.batch.rounds import Rounds
from reducer.batch.summary import Bucket, ModelStatus, Summary
from reducer.errors import LateError, NothingToReduceError
from reducer.experiments import soundness
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.pipeline import refusals, single
from reducer.progress import Progress
from reducer.result import Bypass, Result
from reducer.running.runner import Runner
from reducer.storage import checkpoint, older_releases
from reducer.storage.folder import PARTIAL_WORKAROUND, STATE, WORKAROUND, OutputFolder
from strategies.changes.repairs import mending, trials
from strategies.changes.repairs.repair import Repair

_MOST_ROUNDS = 40
_DAY = 86_400.0
_SAVED = f"{STATE}/mended.json"


def run(path: Path, output: Path, options: Options, progress: Progress) -> Summary:
    with single.started_runner(path, options) as runner, OutputFolder(output) as folder:
        folder.refuse_to_hold(path)
        folder.require_room_for([WORKAROUND, PARTIAL_WORKAROUND])
        progress.runs = lambda: runner.interpreter.runs
        mender = _Mender(Rounds(runner, folder, progress))
        try:
            ending = mender.finish()
        except LateError:
            ending = "Stopped at --budget."
        except KeyboardInterrupt:
            summary = mender.summary("Interrupted; go on with --resume.")
            earlier = folder.read_json("summary.json") or {}
            if len(summary.buckets) > len(earlier.get("buckets", ())):
                summary.save(folder)
            raise
        summary = mender.summary(ending)
        summary.save(folder)
        return summary


class _Mender:
    def __init__(self, rounds: Rounds) -> None:
        self._rounds, self._given = rounds, rounds.first.input
        self._text = self._given.text  # the user's script, with all that has been mended
        self._changes: list[str] = []
        self._importer = ""
        self._runs = False  # the model builds, runs, and is right
        self._is_sound = False  # the script has met the checks of a workaround, which do not always need a run
        self._script: str | None = None  # the name under which it is written

    def summary(self, ending: str) -> Summary:
        masker = self._rounds.first.origins.masker()
        ending = masker.masked(ending)
        buckets = [
            replace(each, mended=masker.masked(each.mended), origin=masker.masked(each.origin))
            for each in sorted(self._rounds.buckets, key=lambda bucket: bucket.is_unsupported)
        ]
        runs = self._runs and self._script == WORKAROUND
        answer = ModelStatus(runs, tuple(self._changes), self._answer(runs), self._script)
        return Summary(buckets, {}, [ending] if ending else [], answer=answer)

    def _answer(self, runs: bool) -> str:
        if runs:
            return f"With {WORKAROUND} the model builds, runs in TVM, and agrees with the original."
        if self._script == WORKAROUND:
            return f"{WORKAROUND} passes, but the model was not shown to run and to agree with the original."
        if remaining := [str(each.number) for each in self._rounds.buckets if not each.mended]:
            words = f"The model does not run yet. The failures that remain: {', '.join(remaining)}."
        else:
            words = "Each failure that was found is mended, but the model was not shown to be right for all its inputs."
        return f"{words} {self._script} gets only part of the way." if self._script else words

    def finish(self) -> str:
        """Go through all rounds, and return why they ended, unless the answer says all."""
        rounds, first = self._rounds, self._rounds.first
        saved = rounds.folder.read_json(_SAVED) if first.options.resume else None
        if saved is not None:
            checkpoint.open_batch(rounds.folder, self._given.digest, first.options)
            saved = older_releases.mended(saved)
            rounds.restore(saved["buckets"])
            self._text, self._changes, self._importer = saved["text"], saved["changes"], saved["importer"]
            self._is_sound, self._script = saved["sound"], saved["script"]
            if self._changes and (saved["ending"] is None or self._script is None):
                self._write(PARTIAL_WORKAROUND)  # it has the name of a workaround again once it has been checked
            if saved["ending"] is not None:
                self._runs = saved["runs"]
                return str(saved["ending"])
        ending = self._go(*(self._start() if saved is None else self._next()))
        if self._is_sound and self._script != WORKAROUND:
            ending = self._deliver() or ending
        if first.options.budget is None:
            self._save(ending)
        return ending

    def _deliver(self) -> str:
        """Give the script the name of a workaround, or return why it cannot have that."""
        runner = self._rounds.runner_for(self._text + self._given.check, is_the_users=True)
        # No run has measured the whole model, so it gets all the time and memory that an input gets.
        unmeasured = Outcome(1, False, "", seconds=_DAY, peak_bytes=machine.usable_memory() * 9 // 20)
        judge = Judge(runner, Criterion(self._rounds.buckets[0].signature), unmeasured)
        if not judge.plain_verdict(runner.input.text, name=self._given.script_name).passes:
            self._runs = self._is_sound = False
            return "The mended script passes under our hooks, and fails in a fresh process."
        self._write(WORKAROUND)
        return ""

    def _write(self, name: str) -> None:
        folder, other = self._rounds.folder, PARTIAL_WORKAROUND if name == WORKAROUND else WORKAROUND
        folder.write(name, self._text + self._given.check)
        folder.remove(other)
        folder.set_aside(other)  # it is still there if the user has edited it
        self._script = name

    def _go(self, runner: Runner, signature: Sighting | str) -> str:
        rounds, hidden = self._rounds, None
        for _ in range(_MOST_ROUNDS):
            if isinstance(signature, str):
                return self._behind(*hidden) if hidden and self._runs else signature
            try:
                result, bucket = rounds.reduce(runner, signature)
            except NothingToReduceError as error:
                if not rounds.buckets:
                    raise
                return f"Stopped at a failure that could not be reduced: {error}"
            step = result.step_on
            if step is None or not self._mend(step, bucket, result):
                return Cutting(rounds, self._add).go(runner, result, bucket)
            if step.gives_up and step.repair:
                hidden = hidden or (runner, result, bucket)
            if self._runs:
                break
            runner, signature = self._next()
        else:
            return f"Stopped after {_MOST_ROUNDS} rounds."
        return self._behind(*hidden) if hidden else ""

    def _behind(self, runner: Runner, result: Result, bucket: Bucket) -> str:
        """Static shapes get past many failures at once, which those who need dynamic ones still want to know of."""
        if failure := self._deliver():  # first, since the search below may be interrupted
            return failure
        earlier = len(self._rounds.buckets)
        with contextlib.suppress(LateError):
            Cutting(self._rounds, lambda _bucket, _repair: None).go(runner, result, bucket)
        for each in self._rounds.buckets[earlier:]:
            each.mended = bucket.mended
        return ""

    def _start(self) -> tuple[Runner, Sighting]:
        rounds, first = self._rounds, self._rounds.first
        seen = rounds.look(first, Purpose.CHECK)
        if seen.failure is None:
            raise refusals.refusal(first, seen.outcome)
        checkpoint.open_batch(rounds.folder, self._given.digest, first.options)
        return first, seen.failure

    def _next(self) -> tuple[Runner, Sighting | str]:
        """Return the mended script with its failure, or with the reason why there is none to go on with."""
        rounds = self._rounds
        was_sound, self._is_sound = self._is_sound, False
        further = None if "VirtualMachine" in self._text else trials.going_on(self._text, self._importer)
        runner = rounds.runner_for(further or self._text, is_the_users=True)
        shown = rounds.runner_for(mending.showing_the_original(runner.input.text), is_the_users=True)
        seen = rounds.look(shown, Purpose.TRY_WORKAROUND)
        if seen.failure:
            return runner, seen.failure
        outcome = seen.outcome
        if outcome.code or outcome.failures:
            return runner, f"The mended script cannot be tried further: {refusals.refusal(shown, outcome)}"
        verdict = soundness.of_the_model(outcome, self._text)
        self._runs = verdict.passes
        self._is_sound = verdict.passes or (was_sound and verdict.is_unchecked)
        return runner, verdict.reason and f"{verdict.reason[0].upper()}{verdict.reason[1:].rstrip('.')}."

    def _mend(self, step: Bypass, bucket: Bucket, result: Result) -> bool:
        """False where the change cannot be made in the user's script, or has been made before."""
        words, self._importer = step.row.change.words, result.build.importer
        text = mending.applied(self._text, step.repair) if step.repair else trials.undone(step.row.change.text)
        if text is None or words in self._changes:
            return False
        self._take(text, words, bucket)
        self._runs = step.row.verdict.passes and step.repair is not None
        # Without a run, a step vouches only for its own change.
        self._is_sound = self._runs or (step.row.verdict.passes and len(self._changes) == 1)
        self._save(None)
        return True

    def _add(self, bucket: Bucket, repair: Repair) -> None:
        """For a failure that has shown only behind one that remains."""
        if text := mending.applied(self._text, repair):
            self._take(text, repair.sentences, bucket)

    def _take(self, text: str, words: str, bucket: Bucket) -> None:
        self._text, bucket.mended = text, words
        self._changes.append(words)
        self._runs = self._is_sound = False
        self._write(PARTIAL_WORKAROUND)

    def _save(self, ending: str | None) -> None:
        state = {
            "text": self._text,
            "changes": self._changes,
            "importer": self._importer,
            "runs": self._runs,
            "script": self._script,
            "sound": self._is_sound,
            "ending": ending,
            "buckets": self._rounds.to_json(),
        }
        self._rounds.folder.write_json(_SAVED, state)
