"""What the result does under the builds of TVM that `--also-on` names."""

from __future__ import annotations

from dataclasses import replace

from reducer.errors import ReduceError
from reducer.findings import environment
from reducer.findings.subject import Subject
from reducer.judging import messages
from reducer.judging.signature import Signature
from reducer.result import OtherBuild
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner

_STARTING = 120.0  # seconds


def find(subject: Subject) -> list[OtherBuild]:
    return [_try_on(python, subject) for python in subject.judge.runner.options.also_on]


def _try_on(python: str, subject: Subject) -> OtherBuild:
    ours = subject.judge
    setting = replace(ours.criterion.setting, mode="fresh", prelude="")
    with Interpreter(python, 1, preload=()) as interpreter:
        runner = Runner(interpreter, ours.runner.input, ours.runner.options)
        runner.share_tensors(ours.runner)
        judge = ours.under(replace(ours.criterion, setting=setting, has_facts=False, stall=None), runner=runner)
        try:
            version = environment.describe(runner, setting, subject.result.member).get("tvm", "")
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
