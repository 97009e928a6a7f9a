"""`--test`: the user's command decides, by C-Reduce's convention. Our own run only supplies the facts."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reducer.cancel import Cancel
from reducer.judging import outcome as outcomes
from reducer.judging.figures import Figures
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.jobs import Watch
from reducer.running.runner import Launch, Limits, Runner, Setting
from strategies.core.libraries import member_of

_SIMPLE = re.compile(r"(\s*(?:!\s+)?(?:\w+=\w*\s+)*)([^|&;<>$`\n(){}*?~]+)")


@dataclass(frozen=True)
class CommandJudge(Judge):
    def failure(self, outcome: Outcome) -> Sighting | None:
        return self.signature

    def reproduce(self, text: str, watch: Watch | None = None) -> Outcome | None:
        return self.run(text, watch) if self.confirm(text) else None

    def count_failures(self, text: str, runs: int) -> int:
        return sum(self.confirm(text) is not None for _ in range(runs))

    def verdict(self, text: str, watch: Watch | None = None) -> Verdict:
        if self.confirm(text):
            return Verdict(Answer.SAME)
        return Verdict(Answer.UNCHECKED, "it is not interesting to --test, which does not say whether it passes")

    def _try(self, text: str, key: str, by: str, cancel: Cancel) -> Outcome | None:
        outcome = run_test(self.runner, text, Limits(self.patience, deadline=self.deadline), cancel)
        self.cache.tally.add(by, Figures(1, outcome.seconds))
        if outcome.timed_out:
            self.cache.doubts[key] += 1
        elif outcome.code:
            self.cache.reject(key)
        else:
            return self.run(text, cancel=cancel) if member_of(text) else outcome
        return None

    def confirm(self, text: str, cancel: Cancel | None = None) -> Outcome | None:
        outcome = run_test(self.runner, text, Limits(self.patience, deadline=self.deadline), cancel or self.cancel)
        return outcome if outcome.code == 0 and not outcome.timed_out else None


def command_of(runner: Runner) -> tuple[str, list[str]]:
    """The name under which `--test` finds the candidate, and its command line. The candidate is also its stdin."""
    command, path = runner.options.test or "", runner.input.path
    name = runner.input.script_name if runner.input.files else path.name
    if simple := _SIMPLE.fullmatch(command):  # in a pipeline, an appended name would go to the wrong program
        try:
            words = shlex.split(simple[2])
        except ValueError:  # an open quote, which the shell will name
            words = []
        words = [_as_seen_by_test(word, path, name) for word in words]
        command = f'{simple[1]}{shlex.join(words)} "$1"' if words else command
    return name, ["sh", "-c", f'exec <"$1"\n{command}', "sh", name]


def _as_seen_by_test(word: str, given: Path, name: str) -> str:
    """The test runs in another folder. However it spells the input, it has to get the candidate."""
    if word == name or not os.path.isfile(word):
        return word
    return f"./{name}" if given.samefile(word) and given.name == name else os.path.abspath(word)


def run_test(
    runner: Runner, text: str, limits: Limits, cancel: Cancel | None = None, variables: Mapping[str, str] | None = None
) -> Outcome:
    name, command = command_of(runner)
    launch = Launch(name, tuple(command), variables or {})
    return outcomes.read(runner.run(text, Setting(mode="command"), Watch(), limits, cancel, launch))
