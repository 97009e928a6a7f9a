"""`--keep-going`: get one model to run in the user's own script, and only then reduce each fault that it met."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from loguru import logger

from reducer.batch.cutting import Cutting
from reducer.batch.rounds import Rounds
from reducer.batch.summary import ModelStatus, Summary
from reducer.errors import LateError, NothingToReduceError
from reducer.experiments import soundness
from reducer.experiments.bypass import Bypass, outside_tvm
from reducer.experiments.mends import Mender
from reducer.judging.purposes import Purpose
from reducer.options import Options
from reducer.pipeline import refusals, single
from reducer.pipeline.first_look import FirstLook
from reducer.probe.protocol import Mend
from reducer.progress import Progress
from reducer.report import wording
from reducer.running.runner import Runner
from reducer.storage import checkpoint, older_releases
from reducer.storage.folder import PARTIAL_WORKAROUND, STATE, WORKAROUND, OutputFolder
from strategies.changes.importers import ONNX, TORCH

_MOST_ROUNDS = 40
_SAVED = f"{STATE}/mended.json"


def run(path: Path, output: Path, options: Options, progress: Progress) -> Summary:
    with single.started_runner(path, options) as runner, OutputFolder(output) as folder:
        folder.refuse_to_hold(path)
        folder.require_room_for([WORKAROUND, PARTIAL_WORKAROUND])
        progress.runs = lambda: runner.interpreter.runs
        model = _Model(Rounds(runner, folder, progress), progress)
        try:
            ending = model.finish()
        except LateError:
            ending = "Stopped at --budget."
        except KeyboardInterrupt:
            summary = model.summary("Interrupted; go on with --resume.")
            earlier = (folder.read_json("summary.json") or {}).get("buckets", ())
            has_news = summary.buckets or (summary.answer and summary.answer.script)
            if has_news and len(summary.buckets) >= len(earlier):
                summary.save(folder)
            raise
        summary = model.summary(ending)
        summary.save(folder)
        return summary


@dataclass
class _State:
    """`.resume/mended.json`, apart from the buckets."""

    text: str  # the user's script, with all that has been mended
    changes: list[str] = field(default_factory=list)
    script: str | None = None  # the name under which it is written
    runs: bool = False  # the model builds, runs, and is right
    gives_up: str = ""
    mends: list[Mend] = field(default_factory=list)
    reduced: int = 0  # how many of those have had their reduction
    shortfall: str | None = None  # once no more can be mended: why the model does not run, or ""
    ending: str | None = None


class _Model:
    def __init__(self, rounds: Rounds, progress: Progress) -> None:
        self._rounds, self._progress, self._given = rounds, progress, rounds.first.input
        self._state = _State(self._given.text)

    def summary(self, ending: str) -> Summary:
        state, masker = self._state, self._rounds.first.origins.masker()
        buckets = [
            replace(each, mended=masker.masked(each.mended), origin=masker.masked(each.origin))
            for each in sorted(self._rounds.buckets, key=lambda bucket: bucket.rank)
        ]
        changes, outside = tuple(masker.masked(state.changes)), tuple(outside_tvm(state.mends))
        answer = ModelStatus(state.runs, changes, self._answer(), state.script, outside)
        return Summary(buckets, {}, [masker.masked(ending)] if ending else [], answer=answer)

    def _answer(self) -> str:
        state = self._state
        if state.runs:
            runs = f"With {WORKAROUND} the model builds, runs, and agrees with the original."
            return f"{runs} {wording.price(state.mends, state.gives_up)}"
        if state.script == WORKAROUND:
            return f"{WORKAROUND} passes, but the model was not shown to run and to agree with the original."
        words = "The model was not shown to run and to be right for all its inputs."
        if remaining := [f"#{each.number}" for each in self._rounds.buckets if not each.mended]:
            words = f"The model does not run yet: nothing was found that gets it past {', '.join(remaining)}."
        return f"{words} {state.script} gets only part of the way." if state.script else words

    def finish(self) -> str:
        """Go through all rounds, and return why they ended, unless the answer says all."""
        rounds, first = self._rounds, self._rounds.first
        saved = rounds.folder.read_json(_SAVED) if first.options.resume else None
        if saved is not None:
            checkpoint.open_batch(rounds.folder, self._given.digest, first.options)
            saved = older_releases.mended(saved, self._given.text)
            rounds.restore(saved.pop("buckets"))
            self._state = _State(**{**saved, "mends": [Mend(**each) for each in saved["mends"]]})
            if self._state.changes and self._state.script is None:
                self._write(PARTIAL_WORKAROUND)
        state = self._state
        if state.ending is not None:
            return state.ending
        if state.shortfall is None:
            state.shortfall = self._mend(is_begun=saved is not None)
            self._save()
        if state.script:
            logger.info(f"{rounds.folder.path / state.script} is written.")
        self._reduce_the_faults()
        if first.options.budget is None:
            state.ending = state.shortfall
        self._save()
        return state.shortfall

    def _mend(self, is_begun: bool) -> str:
        """Return why the model does not run, or "" if it does."""
        rounds, state = self._rounds, self._state
        for _ in range(_MOST_ROUNDS):
            runner = rounds.runner_for(state.text, is_the_users=True) if state.changes else rounds.first
            seen = rounds.look(runner, Purpose.TRY_WORKAROUND if state.changes else Purpose.CHECK)
            if seen.failure is None and not state.changes:
                raise refusals.refusal(runner, seen.outcome)
            if seen.failure is None:
                return self._without_a_failure(runner, seen)
            if not is_begun:
                rounds.begin()
                is_begun = True
            if step := self._mended_nodes(runner, seen):
                self._take(step)
                return _sentence(step.row.verdict.reason)
            try:
                result, bucket = rounds.reduce(runner, seen.failure)
            except NothingToReduceError as error:
                if not rounds.buckets:
                    raise
                return f"Stopped at a failure that could not be reduced: {error}"
            step = result.step_on
            if step is None or step.row.change.words in state.changes:
                is_searched = result.build.importer in (TORCH, ONNX)
                return "" if is_searched else Cutting(rounds).go(runner, result, bucket)
            bucket.mended = step.row.change.words
            self._take(step)
            if step.mends or step.gives_up:
                return _sentence(step.row.verdict.reason)
        return f"Stopped after {_MOST_ROUNDS} rounds."

    def _mended_nodes(self, runner: Runner, seen: FirstLook) -> Bypass | None:
        """Return None where the failure is in no node. To fix the shapes is then for the reduction to weigh."""

        def on_progress(done: int, total: int) -> None:
            self._progress.done, self._progress.total = done, total
            is_done = done >= total
            self._progress.activity = "checking the mended model" if is_done else "trying each operator alone in TVM"

        assert seen.failure is not None
        self._progress.signature = seen.failure.summary
        best = None
        for step in Mender(self._rounds.judge_of(runner, seen), seen.outcome, on_progress).attempts():
            if best is None or step.row.verdict.passes:
                best = step
            if not best.mends or best.row.verdict.is_same:
                best = None
                break
        self._progress.total = 0
        return best

    def _without_a_failure(self, runner: Runner, seen: FirstLook) -> str:
        """Judge a script whose changes have left its model alone."""
        if seen.outcome.code or seen.outcome.failures:
            return f"The mended script cannot be tried further: {refusals.refusal(runner, seen.outcome)}"
        verdict = soundness.of_the_model(seen.outcome)
        self._state.runs = verdict.passes and self._state.script == WORKAROUND
        return _sentence(verdict.reason)

    def _take(self, step: Bypass) -> None:
        state, verdict = self._state, step.row.verdict
        state.mends += [self._rounds.kept(each if step.counts else replace(each, words="")) for each in step.mends]
        if step.counts:
            state.text, state.gives_up = step.row.change.text, step.gives_up
            sentences = [step.gives_up, *(each.words for each in step.mends)] if step.mends else [step.row.change.words]
            state.changes += filter(None, dict.fromkeys(sentences))
            state.runs = verdict.passes and step.row.kind == "mend"
            self._write(WORKAROUND if verdict.passes else PARTIAL_WORKAROUND)
        if step.mends:
            state.shortfall = _sentence(verdict.reason)
        self._save()

    def _reduce_the_faults(self) -> None:
        rounds, state = self._rounds, self._state
        rounds.finish_the_plain_reduction()
        if state.script and not (rounds.folder.path / state.script).exists():
            self._write(state.script)
        while state.reduced < len(state.mends):
            rounds.reduce_fault(state.mends[state.reduced])
            state.reduced += 1
            self._save()
        if state.mends and not rounds.buckets:  # the model fails only as a whole
            rounds.reduce_fault(replace(state.mends[0], cut=""))

    def _write(self, name: str) -> None:
        folder, other = self._rounds.folder, PARTIAL_WORKAROUND if name == WORKAROUND else WORKAROUND
        folder.write(name, self._given.as_workaround(self._state.text) + self._given.check)
        folder.remove(other)
        folder.set_aside(other)  # it is still there if the user has edited it
        self._state.script = name

    def _save(self) -> None:
        self._rounds.folder.write_json(_SAVED, {**asdict(self._state), "buckets": self._rounds.to_json()})


def _sentence(reason: str) -> str:
    return reason and f"{reason[0].upper()}{reason[1:].rstrip('.')}."
