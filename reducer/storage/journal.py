"""Keep the output folder true to a reduction at every step: its best script, its checkpoint and its status."""

from __future__ import annotations

import dataclasses
import time

from reducer.formatting import formatted
from reducer.judging.case import Case
from reducer.judging.sighting import Sighting
from reducer.result import Result, Status
from reducer.storage import attachments, checkpoint
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import STATE, OutputFolder
from strategies import checks
from strategies.core.script import Script
from strategies.core.size import Sizes, count_tokens, measure


class Journal:
    """The only writer of `repro.py` and of the checkpoint."""

    def __init__(self, folder: OutputFolder, case: Case, saved: Checkpoint | None, started: float) -> None:
        """`case` is at the input."""
        runner, first = case.judge.runner, _first_result(case)
        self._folder, self._runner, self._first = folder, runner, first
        if saved is None:
            folder.start_afresh()
            identity = checkpoint.identity(runner.input.digest, runner.options)
            sizes = dataclasses.asdict(first.before)
            saved = Checkpoint(identity, None, case.judge.criterion.to_json(), first.repro, first.repro, before=sizes)
        saved = dataclasses.replace(saved, signature=first.signature.to_json())
        earlier = folder.read_json("result.json") or {}
        self._finished = (saved.best, earlier) if earlier.get("verified") and earlier["status"] != "running" else None
        self._state, self._earlier_runs, self._epoch = saved, saved.runs, started - saved.seconds
        self._written = ""
        self._save(saved.best)
        self.mark("running")

    def _count_as_input(self, flat: Script) -> None:
        """Only the flattened script shows how many operators and passes the input's loops and helpers made."""
        evaluated = dataclasses.asdict(measure(flat))
        for name in evaluated.keys() - {"lines", "tokens"}:
            self._state.before[name] = max(evaluated[name], self._state.before[name])

    def accept(self, case: Case, script: Script, axis: str) -> None:
        if script.text == case.flat:
            self._count_as_input(script)
        seconds = round(time.monotonic() - self._epoch, 2)
        self._state.history.append({"seconds": seconds, "axis": axis, **dataclasses.asdict(measure(script))})
        whole = checks.with_expected(script.text, script.facts)
        is_shorter = whole and count_tokens(whole) <= count_tokens(self._state.best)
        self.keep(case, formatted(whole) if whole and is_shorter else None)

    def keep(self, case: Case, best: str | None = None) -> None:
        """`best` is what `repro.py` is to hold from now on."""
        state = self._state
        state.current, state.tags, state.flat = case.history[-1].text, list(case.history[-1].tags), case.flat
        state.criterion = case.judge.criterion.to_json()
        self._save(best or state.best)

    def _save(self, best: str) -> None:
        state, folder, current = self._state, self._folder, self._state.current
        state.best = best
        state.runs, state.seconds = self._earlier_runs + self._runner.runs, time.monotonic() - self._epoch
        attachments.save(folder, STATE, current + best, self._runner.tensors)
        state.save(folder)
        attachments.prune(folder, STATE, current, best)
        if best != self._written:
            attachments.save(folder, "", best, self._runner.tensors)
            folder.write("repro.py", best)
            attachments.prune(folder, "", best)
            self._written = best

    def mark(self, status: Status) -> None:
        """The result of an earlier run stands for as long as its script does."""
        if self._finished and self._finished[0] == self._state.best:
            self._folder.write_json("result.json", self._finished[1])
        else:
            self.write(self.result(status, Script(self._state.best)))

    def write(self, result: Result) -> None:
        self._folder.write_json("result.json", result.with_masked_messages(self._runner.origins.masker()).to_json())

    def counted(self, result: Result) -> Result:
        """With all runs and seconds up to now."""
        self._save(self._state.best)
        return dataclasses.replace(result, runs=self._state.runs, seconds=self._state.seconds)

    def result(self, status: Status, script: Script, signature: Sighting | None = None) -> Result:
        return dataclasses.replace(
            self._first,
            status=status,
            signature=signature or self._first.signature,
            repro=script.text,
            before=Sizes(**self._state.before),
            after=measure(script),
            runs=self._earlier_runs + self._runner.runs,
            seconds=time.monotonic() - self._epoch,
            history=self._state.history,
        )


def _first_result(case: Case) -> Result:
    judge = case.judge
    sizes = dataclasses.replace(measure(case.script), tokens=case.input_tokens)
    return Result(
        status="running",
        input=str(judge.runner.input.path),
        signature=judge.signature,
        repro=case.script.text,
        before=sizes,
        after=sizes,
        runs=0,
        seconds=0,
        plain_seconds=judge.first.seconds,
        forked=judge.criterion.setting.mode == "fork",
        history=[],
        unchecked=case.observed.unchecked,
        timeout=judge.runner.options.timeout,
    )
