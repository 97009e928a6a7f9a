"""What the result does under the builds of TVM that `--also-on` names."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace

from reducer.area import Area
from reducer.errors import ReduceError
from reducer.findings import environment
from reducer.findings.subject import Subject
from reducer.judging import messages
from reducer.judging.command_judge import run_test
from reducer.judging.judge import Judge
from reducer.judging.signature import Signature
from reducer.result import OtherBuild
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits

_STARTING = 120.0  # seconds


def find(subject: Subject) -> list[OtherBuild]:
    return [_try_on(python, subject) for python in subject.judge.runner.options.also_on]


def _try_on(python: str, subject: Subject) -> OtherBuild:
    ours = subject.judge
    setting = replace(ours.criterion.setting, mode="fresh", prelude="")
    with Interpreter(python, 1, preload=()) as interpreter:
        runner = ours.runner.sibling(interpreter)
        judge = ours.under(replace(ours.criterion, setting=setting, has_facts=False, stall=None), runner=runner)
        try:
            version = environment.describe(runner, setting, subject.result.member).get("tvm", "")
            if runner.options.test:
                return OtherBuild(python, version, *_tested(judge, subject.result.repro))
            for _ in range(judge.criterion.repeats):
                outcome = judge.run(subject.result.repro, limit=runner.options.timeout or judge.patience + _STARTING)
                if outcome.failures:
                    break
        except ReduceError as error:
            return OtherBuild(python, "", "cannot run there", str(error))
    if outcome.failures:
        return OtherBuild(python, version, verdict(subject.result.signature, outcome.failures[0]), outcome.summary)
    if outcome.code:
        return OtherBuild(python, version, "cannot run there", outcome.summary)
    return OtherBuild(python, version, "passes")


def _tested(judge: Judge, text: str) -> tuple[str, str]:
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
        return "cannot run there", "--test does not start `python` from PATH, so it cannot be given another build"
    if outcome.timed_out:
        return "cannot run there", "--test did not finish"
    if not outcome.code:
        return "same failure", ""
    plain = judge.run_plainly(text, limits.timeout or 0)
    return ("other failure", plain.summary) if plain.code else ("passes", "--test finds it not interesting")


def verdict(ours: Signature, theirs: Signature) -> str:
    """Offsets and line numbers mean nothing in another build, so only names are compared."""

    def identity(signature: Signature) -> tuple[object, ...]:
        nature = signature.comparison.nature if signature.comparison else None
        words = [] if nature else messages.words(signature.message, ours.variables | theirs.variables)
        functions = [frame.rpartition(" in ")[2] for frame in signature.python[:1]]
        return signature.kind, signature.name, signature.running_pass.rpartition(".")[2], functions, words, nature

    if identity(ours) == identity(theirs):
        return "same failure"
    # An error outside any step of the work comes from a name, a syntax or an option which that build lacks.
    return (
        "cannot run there"
        if theirs.kind == "exception" and (not theirs.stage or theirs.source != "tvm")
        else "other failure"
    )
