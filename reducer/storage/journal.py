"""Keep the output folder true to a reduction at every step: its best script, its checkpoint and its status."""

from __future__ import annotations

import dataclasses
import time

from reducer.judging.signature import Signature
from reducer.result import Result, Status
from reducer.running.runner import Runner
from reducer.secrets import with_texts
from reducer.storage import attachments, checkpoint
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import STATE, OutputFolder
from strategies import checks
from strategies.core.script import Script
from strategies.core.size import Sizes, count_tokens, measure


class Journal:
    """The only writer of `repro.py` and of the checkpoint."""

    def __init__(
        self, folder: OutputFolder, runner: Runner, first: Result, saved: Checkpoint | None, started: float
    ) -> None:
        """`first` is the result before any reduction."""
        self._folder, self._runner, self._first = folder, runner, first
        if saved is None:
            folder.start_afresh()
            identity = checkpoint.identity(runner.input.digest, runner.options)
            sizes = dataclasses.asdict(first.before)
            saved = Checkpoint(identity, first.signature.to_json(), first.repro, first.repro, before=sizes)
        saved.stage = "searching"
        earlier = folder.read_json("result.json") or {}
        self._finished = (saved.best, earlier) if earlier.get("verified") and earlier["status"] != "running" else None
        self.state, self._earlier_runs, self._epoch = saved, saved.runs, started - saved.seconds
        self._written = ""
        self.keep(saved.current, saved.best)
        self.mark("running")

    def count_as_input(self, flat: Script) -> None:
        """Only the flattened script shows how many operators and passes the input's loops and helpers made."""
        evaluated = dataclasses.asdict(measure(flat))
        for name in evaluated.keys() - {"lines", "tokens"}:
            self.state.before[name] = max(evaluated[name], self.state.before[name])

    def accept(self, script: Script, axis: str) -> None:
        seconds = round(time.monotonic() - self._epoch, 2)
        self.state.history.append({"seconds": seconds, "axis": axis, **dataclasses.asdict(measure(script))})
        whole = checks.with_expected(script.text, script.facts) or self.state.best
        self.keep(script.text, min(whole, self.state.best, key=count_tokens))

    def keep(self, current: str, best: str) -> None:
        state, folder = self.state, self._folder
        state.current, state.best = current, best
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
        if self._finished and self._finished[0] == self.state.best:
            self._folder.write_json("result.json", self._finished[1])
        else:
            self.write(self.result(status, Script(self.state.best)))

    def write(self, result: Result) -> None:
        """The arguments stay as they are, for a program that runs the result."""
        masked = with_texts(result.to_json(), self._runner.secrets.masked)
        self._folder.write_json("result.json", {**masked, "arguments": result.arguments})

    def result(self, status: Status, script: Script, signature: Signature | None = None) -> Result:
        return dataclasses.replace(
            self._first,
            status=status,
            signature=signature or self._first.signature,
            repro=script.text,
            before=Sizes(**self.state.before),
            after=measure(script),
            runs=self._earlier_runs + self._runner.runs,
            seconds=time.monotonic() - self._epoch,
            history=self.state.history,
        )
