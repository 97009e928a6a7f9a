"""Keep the output folder true to a reduction at every step: its best script, its checkpoint and its status."""

from __future__ import annotations

import dataclasses
import time

from reducer.errors import ResumeError
from reducer.judging.signature import Signature
from reducer.result import Result, Status
from reducer.running.runner import Runner
from reducer.storage import checkpoint
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import OutputFolder
from strategies.core.script import Script
from strategies.core.size import STORED, Sizes, count_tokens, measure


class Journal:
    def __init__(
        self,
        folder: OutputFolder,
        runner: Runner,
        signature: Signature,
        original: Script,
        plain_seconds: float,
        saved: Checkpoint | None,
        started: float,
    ) -> None:
        self._folder, self._runner, self._signature, self._plain_seconds = folder, runner, signature, plain_seconds
        if saved is None:
            folder.start_afresh()
            sizes = dataclasses.asdict(measure(original))
            sizes["tokens"] += sum(map(count_tokens, runner.siblings.values()))
            identity = checkpoint.identity(runner.input, runner.options)
            saved = Checkpoint(identity, signature.to_json(), original.text, original.text, before=sizes)
        elif not Signature.from_json(saved.signature).matches(signature, loosely=True):
            raise ResumeError(
                f"Cannot resume: the input failed with {saved.signature['summary']}, and now fails in another way. "
                "Start again without --resume."
            )
        self.state, self._earlier_runs, self._epoch = saved, saved.runs, started - saved.seconds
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
        if STORED not in script.text:  # such a script would not outlive our temporary folder
            self.keep(script.text, min(script.text, self.state.best, key=count_tokens))

    def keep(self, current: str, best: str) -> None:
        self.state.current, self.state.best = current, best
        self.state.runs, self.state.seconds = self._earlier_runs + self._runner.runs, time.monotonic() - self._epoch
        self.state.save(self._folder)
        self._folder.write("repro.py", best)

    def mark(self, status: Status) -> None:
        self._folder.write_json("result.json", self.result(status, Script(self.state.best)).to_json())

    def result(self, status: Status, script: Script) -> Result:
        return Result(
            status=status,
            input=str(self._runner.input.path),
            signature=self._signature,
            repro=script.text,
            before=Sizes(**self.state.before),
            after=measure(script),
            runs=self._earlier_runs + self._runner.runs,
            seconds=time.monotonic() - self._epoch,
            plain_seconds=self._plain_seconds,
            forked=self._runner.mode == "fork",
            history=self.state.history,
            timeout=self._runner.options.timeout,
        )
