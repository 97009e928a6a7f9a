"""Describe an interpreter, and run the result under other builds of TVM."""

from __future__ import annotations

import json
import re
from pathlib import Path

from reducer.errors import ReduceError
from reducer.judging import messages
from reducer.judging.judge import Judge
from reducer.judging.signature import Signature
from reducer.result import OtherBuild
from reducer.running.interpreter import Interpreter
from reducer.running.job import Watch
from reducer.running.runner import Runner

_DESCRIBE = Path(__file__).parents[1] / "probe" / "process" / "environment.py"
_LIMIT = 120.0


def environment(runner: Runner) -> dict[str, str]:
    outcome = runner.run(
        _DESCRIBE.read_text(), watch=Watch(facts=False), timeout=_LIMIT, beside=(), arguments=(), name="repro.py"
    )
    found = re.search(r"(?m)^environment:(\{.*\})$", outcome.output)
    return dict(json.loads(found[1])) if found else {}


def try_on(python: str, judge: Judge, text: str) -> OtherBuild:
    options, setting = judge.runner.options, judge.setting
    with Interpreter(python, 1, preload=()) as interpreter:
        runner = Runner(interpreter, judge.runner.input, options)
        runner.mode, runner.writable = "fresh", [*runner.writable, *judge.runner.writable]
        try:
            version = environment(runner).get("tvm", "")
            for _ in range(judge.repeats):
                outcome = runner.run(
                    text,
                    watch=Watch(facts=False),
                    timeout=options.timeout or judge.patience + _LIMIT,
                    beside=setting.beside,
                    arguments=setting.arguments,
                )
                if outcome.failures:
                    break
        except ReduceError as error:
            return OtherBuild(python, "", "cannot run there", str(error))
    if not outcome.failures:
        return OtherBuild(python, version, *(("cannot run there", outcome.summary) if outcome.code else ("passes",)))
    return OtherBuild(python, version, verdict(judge.signature, outcome.failures[0]), outcome.summary)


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
