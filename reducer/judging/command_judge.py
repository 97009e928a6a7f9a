"""`--test`: the user's command decides, by C-Reduce's convention. Our own run only supplies the facts."""

from __future__ import annotations

import os
import re
import shlex

from reducer.inputs import drivers
from reducer.judging.judge import Judge, Setting
from reducer.judging.outcome import Outcome
from reducer.judging.signature import Signature
from reducer.running.job import Cancel, Watch
from reducer.running.runner import Runner


class CommandJudge(Judge):
    def failure(self, outcome: Outcome) -> Signature | None:
        return self.signature

    def reproduce(self, text: str, watch: Watch | None = None, setting: Setting | None = None) -> Outcome | None:
        return self.run(text, watch or self.watch, setting) if self.confirm(text) else None

    def count_failures(self, text: str, runs: int) -> int:
        return sum(self.confirm(text) is not None for _ in range(runs))

    def describe(self, text: str) -> tuple[str, str]:
        return ("same failure", "") if self.confirm(text) else ("not interesting to --test", "")

    def _try(self, text: str, cancel: Cancel) -> Outcome | None:
        if self.confirm(text, cancel) is None:
            self.on_reject(text, None)
            return None
        return self.run(text, self.watch, cancel=cancel) if "tvm" in text else Outcome(0, False, "", 0)

    def confirm(self, text: str, cancel: Cancel | None = None) -> Outcome | None:
        outcome = run_test(self.runner, text, self.patience, cancel)
        return outcome if outcome.code == 0 and not outcome.timed_out else None


def command_of(runner: Runner) -> tuple[str, list[str]]:
    """The name under which `--test` finds the candidate, and its command line."""
    command, path = runner.options.test or "", runner.input.path
    name = runner.input.script_name if path.suffix in drivers.MODEL_SUFFIXES else path.name
    if not re.search(r"[|&;<>$`\n]", command):  # in a pipeline, an appended name would go to the wrong program
        words = [os.path.abspath(w) if os.path.isfile(w) and w != name else w for w in shlex.split(command)]
        command = f'{shlex.join(words)} "$1"'
    return name, ["sh", "-c", command, "sh", name]


def run_test(
    runner: Runner, text: str, timeout: float | None, cancel: Cancel | None = None, confined: bool = True
) -> Outcome:
    name, command = command_of(runner)
    return runner.run(text, "command", timeout=timeout, cancel=cancel, command=command, name=name, confined=confined)
