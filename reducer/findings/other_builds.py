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
from reducer.judging.verdict import Answer, Verdict
from reducer.result import OtherBuild
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits


def find(subject: Subject) -> list[OtherBuild]:
    return [_try_on(python, subject) for python in subject.judge.runner.options.also_on]


def _try_on(python: str, subject: Subject) -> OtherBuild:
    ours = subject.judge
    with Interpreter(python, 1, (), ours.runner.options.writable) as interpreter:
        runner = ours.runner.sibling(interpreter)
        judge = ours.demanding(
            signature=subject.result.signature, setting=replace(ours.criterion.setting, mode="fresh")
        )
        judge = judge.on_build(runner)
        try:
            version = environment.describe(runner, judge.criterion.setting, subject.result.member).get("tvm", "")
            verdict = (
                _tested(judge, subject.result.repro) if runner.options.test else judge.verdict(subject.result.repro)
            )
        except ReduceError as error:
            return OtherBuild(python, "", Verdict(Answer.UNCHECKED, str(error)))
    if verdict.answer is Answer.INVALID:  # what is out of date there is no less valid
        verdict = Verdict(Answer.UNCHECKED, verdict.reason)
    return OtherBuild(python, version, verdict)


def _tested(judge: Judge, text: str) -> Verdict:
    """The test starts its own Python, so the other one takes that place, and leaves a mark where it was used."""
    runner, area = judge.runner, Area(judge.runner.interpreter.shared)
    mark, ours = area.root / "used", runner.options.python
    starter = f'#!/bin/sh\n: > {shlex.quote(str(mark))}\nexec {shlex.quote(runner.interpreter.python)} "$@"\n'
    for name in ("python", "python3", os.path.basename(ours)):
        area.write(f"bin/{name}", starter.encode(), mode=0o755)
    runner.options = replace(runner.options, test=(runner.options.test or "").replace(ours, "python"))
    variables = {"PATH": os.pathsep.join([str(area.root / "bin"), os.environ.get("PATH", os.defpath)])}
    limits = Limits(judge.patience, deadline=judge.deadline)
    outcome = run_test(runner, text, limits, judge.cancel, variables)
    if not mark.exists():
        why = "--test does not start `python` from PATH, so it cannot be given another build"
        return Verdict(Answer.UNCHECKED, why)
    if outcome.timed_out:
        return Verdict(Answer.UNCHECKED, "--test did not finish")
    if not outcome.code:
        return Verdict(Answer.SAME)
    plain = judge.plain_verdict(text)
    return Verdict(Answer.PASSES, "--test finds it not interesting") if plain.passes else plain
