"""The two things that are done to an input. Each answers in plain data, since it may run on another machine."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from reducer.errors import BadInputError, NothingToReduceError, ResumeError
from reducer.inputs import imports, reading
from reducer.judging.signature import Signature
from reducer.options import Options
from reducer.pipeline import observe
from reducer.pipeline.reduction import Reduction
from reducer.progress import Progress
from reducer.running.interpreter import Interpreter
from reducer.running.job import Mode, Watch
from reducer.running.runner import Runner
from reducer.storage.folder import OutputFolder

_PATIENCE = 120.0  # without --timeout; one input that hangs must not stop the batch


@dataclass(frozen=True)
class Verdict:
    signature: Signature | None = None
    reason: str = ""  # why there is none


@dataclass(frozen=True)
class Attempt:
    """What came of reducing one input."""

    error: str = ""
    finished: bool = False
    repro: str = ""
    ingredients: tuple[str, ...] = ()
    signature: Signature | None = None


def _reason(path: Path, error: Exception) -> str:
    text = " ".join(str(error).split())
    for prefix in (str(path.absolute()), str(path), path.name):
        text = text.removeprefix(prefix).lstrip(",: ")
    return text[:400]


def triage(interpreter: Interpreter, path: Path, options: Options) -> Verdict:
    try:
        given = reading.read(path, options.target)
    except BadInputError as error:
        return Verdict(reason=_reason(path, error))
    runner = Runner(interpreter, given, options)
    modes: list[Mode] = ["fork"] if interpreter.can_fork() else []
    if not modes or imports.may_depend_on_order(given):
        modes.append("fresh")
    for mode in modes:
        outcome = runner.run(given.text, mode, Watch(facts=False), timeout=options.timeout or _PATIENCE, confined=False)
        if outcome.timed_out and not options.timeout:
            return Verdict(reason=f"still running after {_PATIENCE:g} s; give --timeout to reduce hangs")
        if signature := observe.reducible(outcome, options.signature):
            return Verdict(signature)
    passes = not outcome.failures and not outcome.code
    return Verdict(reason="passes" if passes else _reason(path, observe.refusal(runner, outcome)))


def reduce(
    interpreter: Interpreter, path: Path, output: Path, options: Options, wanted: Signature, progress: Progress
) -> Attempt:
    try:
        with OutputFolder(output) as folder:
            runner = Runner(interpreter, reading.read(path, options.target), options)
            result = Reduction(runner, folder, progress).run(wanted)
    except ResumeError:  # the folder holds work on another member of the bucket
        return reduce(interpreter, path, output, replace(options, resume=False), wanted, progress)
    except (BadInputError, NothingToReduceError) as error:
        return Attempt(error=_reason(path, error))
    return Attempt("", result.status == "reduced", result.repro, tuple(result.ingredients), result.signature)
