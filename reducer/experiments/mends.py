"""Mend the faulty nodes of a model in the user's own script, and judge the whole of what comes of that."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

from reducer.experiments import soundness
from reducer.experiments.bypass import Bypass
from reducer.experiments.experiment import Experiment
from reducer.formatting import formatted
from reducer.judging.judge import Judge
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.jobs import PROGRESS
from reducer.probe.protocol import Acquitted, Degraded, Mend, Mended
from strategies.changes import importers, remedies
from strategies.changes.change import Aspect, ScriptChange
from strategies.shared import record

_MOST_MODELS = 4  # in one script
_SEARCH_SECONDS = 900.0  # beyond what the script may take
_POLL = 0.3
_GOT_TO = {
    "import": "The import then fails",
    "passes": "The model is then imported, and a pass fails",
    "build": "The model is then imported, and its build fails",
    "run": "The model then builds, and fails when it runs",
}


@dataclass(frozen=True)
class _Import:
    """One of the script's calls of an importer that we can mend."""

    function: str
    number: int  # among all its imports, from 1

    @classmethod
    def before(cls, failure: Sighting | None, run: Outcome) -> _Import | None:
        chain = run.record.chain(failure.last_step) if failure else []
        first = chain[0] if chain else None
        if not isinstance(first, record.Import) or first.function not in (importers.TORCH, importers.ONNX):
            return None
        earlier = [
            step for step in run.record.steps.values() if isinstance(step, record.Import) and step.id <= first.id
        ]
        return cls(first.function, len(earlier))


@dataclass
class Mender:
    """`judge` is that of the user's script, and `failing` a run of it that shows the failure."""

    judge: Judge
    failing: Outcome
    on_progress: Callable[[int, int], None] = lambda _done, _total: None
    _shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def attempts(self) -> Iterator[Bypass]:
        """Yield the model with its interface, and then, unless that settles it, with static shapes."""
        first = _Import.before(self.judge.failure(self.failing), self.failing)
        if first is None:
            return
        text = self.judge.runner.input.text
        dynamic = self._mended(text, first, "")
        yield dynamic
        if dynamic.row.verdict.passes or dynamic.row.verdict.is_unchecked:
            return
        for static in remedies.with_static_shapes(text, self._shapes):
            yield self._mended(static.text, first, static.words)

    def faults(self) -> tuple[Mend, ...]:
        """Return the faults of the model's nodes, without a check of the whole."""
        first = _Import.before(self.judge.failure(self.failing), self.failing)
        return self._search(self.judge.runner.input.text, first)[0].mends if first else ()

    def _mended(self, text: str, first: _Import, gives_up: str) -> Bypass:
        mends: list[Mend] = []
        searched: list[_Import] = []
        current: _Import | None = first
        verdict = Verdict(Answer.SAME, "each operator is right when it is built and run alone")
        while current and current not in searched and len(searched) < _MOST_MODELS:
            searched.append(current)
            found, calls = self._search(text, current)
            mends += found.mends
            if any(each.words for each in found.mends):
                text = importers.with_block(text, current.function, formatted(found.block), calls)
            if found.stuck:
                verdict = Verdict(Answer.INVALID, found.stuck)
                break
            if not found.mends and not gives_up:
                break
            verdict, run = self._verdict(text, current)
            current = _Import.before(verdict.sighting, run)
        words = " ".join(filter(None, dict.fromkeys([gives_up, *(each.words for each in mends)])))
        change = ScriptChange(Aspect.IMPORT, first.function, words or "Mend each operator of the model.", text)
        return Bypass(Experiment("mend", change, verdict), tuple(mends), gives_up)

    def _search(self, text: str, which: _Import) -> tuple[Mended, list[int]]:
        """Return what the probe has found, and which of the script's calls of the importer it was in."""
        judge, store = self.judge, self.judge.runner.interpreter.area.new_folder("mends-").root
        watch = Purpose.NAME_FAILURE.watch(searched_import=which.number, store=str(store))
        forms = [text]
        if which.function == importers.ONNX:  # the search needs a run, to see the inputs
            further = importers.going_on(text, which.function)
            forms = [text, further] if soundness.may_run_its_model(judge, text) else [further]
        for form in dict.fromkeys(forms):
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(judge.run, form, watch, soundness.SLOWER * judge.patience + _SEARCH_SECONDS)
                while not wait([running], _POLL).done:
                    with contextlib.suppress(OSError, TypeError):
                        self.on_progress(*map(int, (store / PROGRESS).read_text().split()))
            run = running.result()
            for found in run.all(Mended):
                self._shapes = self._shapes or found.shapes
                mends = tuple(replace(each, cut=each.cut and str(Path(store, each.cut))) for each in found.mends)
                return replace(found, mends=mends), importers.calls_on(form, which.function, found.lines)
        why = next((each.why for each in run.all(Degraded)), run.summary)
        return Mended("", (), f"our search of the model's operators did not finish: {why}"), []

    def _verdict(self, text: str, which: _Import) -> tuple[Verdict, Outcome]:
        runs: list[Outcome] = []

        def under_our_hooks() -> Verdict:
            runs.append(soundness.run_through(self.judge, text, which.function, Purpose.TRY_WORKAROUND.watch()))
            return self._reading_of(runs[0])

        delivered = text + self.judge.runner.input.check
        return soundness.also_in_a_fresh_process(self.judge, delivered, under_our_hooks), runs[0]

    def _reading_of(self, run: Outcome) -> Verdict:
        """The model is converted in another way, so the criterion of the input says little about it."""
        if run.timed_out:
            return Verdict(Answer.UNCHECKED, "it did not finish in the time that it was given")
        if not run.failures:
            return Verdict(Answer.INVALID, run.summary) if run.code else soundness.of_the_model(run)
        failure = run.failures[0]
        if is_same_failure(self.judge.signature, failure, Relation.OTHER_INPUT):
            return Verdict(Answer.SAME, sighting=failure)
        if failure.kind == "exception" and (failure.source != "tvm" or not failure.stage):
            return Verdict(Answer.INVALID, failure.summary)
        return Verdict(Answer.OTHER, _how_far(failure, run), failure)


def files_of(mend: Mend) -> dict[str, bytes]:
    """Return the model that holds a fault and its inputs, by their paths within its folder."""
    folder = Path(mend.cut).parent
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def _how_far(failure: Sighting, run: Outcome) -> str:
    if failure.is_unjudged and failure.comparison:
        but = "".join(f", but {each.reason}" for each in run.all(Acquitted)[:1])
        return f"The model then builds and runs. It fails the script's own comparison{but}"
    if failure.comparison:
        return f"The model then builds and runs, and gives a {failure.summary}"
    return f"{_GOT_TO.get(failure.stage, 'The script then fails')}: {failure.summary}"
