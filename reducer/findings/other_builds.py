"""What the result does under the builds of TVM that `--also-on` names."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace

from reducer.area import Area
from reducer.errors import ReduceError
from reducer.findings import environment
from reducer.findings.subject import Subject
from reducer.judging.command_judge import run_test
from reducer.judging.judge import Judge
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.result import OtherBuild
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits

_STARTING = 120.0  # seconds


def find(subject: Subject) -> list[OtherBuild]:
    return [_try_on(python, subject) for python in subject.judge.runner.options.also_on]


def _try_on(python: str, subject: Subject) -> OtherBuild:
    ours = subject.judge
    setting = replace(ours.criterion.setting, mode="fresh", prelude="", head_start=())
    with Interpreter(python, 1, preload=()) as interpreter:
        runner = ours.runner.sibling(interpreter)
        judge = ours.under(replace(ours.criterion, setting=setting, has_facts=False, stall=None), runner=runner)
        try:
            version = environment.describe(runner, setting, subject.result.member).get("tvm", "")
            if runner.options.test:
                return OtherBuild(python, version, _tested(judge, subject.result.repro))
            for _ in range(judge.criterion.repeats):
                outcome = judge.run(subject.result.repro, limit=runner.options.timeout or judge.patience + _STARTING)
                if outcome.failures:
                    break
        except ReduceError as error:
            return OtherBuild(python, "", Verdict(Answer.UNCHECKED, str(error)))
    if outcome.failures:
        return OtherBuild(
            python, version, Verdict(answer(subject.result.signature, outcome.failures[0]), outcome.summary)
        )
    if outcome.code:
        return OtherBuild(python, version, Verdict(Answer.UNCHECKED, outcome.summary))
    return OtherBuild(python, version, judge.criterion.verdict(outcome))


def _tested(judge: Judge, text: str) -> Verdict:
    """The test starts its own Python, so the other one takes that place, and leaves a mark where it was used."""
    runner, area = judge.runner, Area(judge.runner.interpreter.shared)
    mark, ours = area.root / "used", runner.options.python
    starter = f'#!/bin/sh\n: > {shlex.quote(str(mark))}\nexec {shlex.quote(runner.interpreter.python)} "$@"\n'
    for name in ("python", "python3", os.path.basename(ours)):
        area.write(f"bin/{name}", starter.encode(), mode=0o755)
    runner.options = replace(runner.options, test=(runner.options.test or "").replace(ours, "python"))
    variables = {"PATH": os.pathsep.join([str(area.root / "bin"), os.environ.get("PATH", os.defpath)])}
    limits = Limits(judge.patience + _STARTING, deadline=judge.deadline)
    outcome = run_test(runner, text, limits, judge.cancel, variables)
    if not mark.exists():
        why = "--test does not start `python` from PATH, so it cannot be given another build"
        return Verdict(Answer.UNCHECKED, why)
    if outcome.timed_out:
        return Verdict(Answer.UNCHECKED, "--test did not finish")
    if not outcome.code:
        return Verdict(Answer.SAME)
    plain = judge.run_plainly(text, limits.timeout or 0)
    if plain.code:
        return Verdict(Answer.OTHER, plain.summary)
    return Verdict(Answer.PASSES, "--test finds it not interesting")


def answer(ours: Sighting, theirs: Sighting) -> Answer:
    if ours.has_the_names_of(theirs):
        return Answer.SAME
    return Answer.UNCHECKED if theirs.is_outside_the_work else Answer.OTHER
