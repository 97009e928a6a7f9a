"""`--good`: the build without the bug, on which the input and the result have to pass."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from loguru import logger

from reducer.degradation import Degradations
from reducer.errors import NothingToReduceError
from reducer.inputs import imports
from reducer.judging.case import Case
from reducer.judging.lessons import PassesOnGoodBuild
from reducer.judging.verdict import Answer, Verdict
from reducer.pipeline import flatten
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner


@contextlib.contextmanager
def started(runner: Runner) -> Iterator[Runner | None]:
    if runner.options.good is None:
        yield None
        return
    libraries = imports.libraries(runner.input)
    with Interpreter(runner.options.good, runner.options.jobs, libraries, runner.options.writable) as interpreter:
        yield runner.sibling(interpreter)


def added_to(case: Case, good: Runner | None) -> Case:
    """Give the case's judge the good build, once the input has passed there."""
    if good is None:
        return case
    case = case.with_judge(good=good)
    verdict = case.judge.on_build(good).verdict(case.script.text)
    if verdict.answer is Answer.INVALID and _passes_flattened(case):
        logger.info(f"The input is out of date under --good ({verdict.reason}), but passes there once flattened.")
    else:
        require_a_pass(good, verdict)
    return case


def _passes_flattened(case: Case) -> bool:
    found = flatten.of_input(case.judge, case.observed, Degradations()) if flatten.is_allowed(case) else None
    if found is None:
        return False
    script, judge = found
    return PassesOnGoodBuild().holds(judge, script)


def require_a_pass(good: Runner, of_the_input: Verdict) -> None:
    if not of_the_input.passes:
        raise NothingToReduceError(
            f"The input has to pass under --good {good.options.good}, and does not ({of_the_input.words}). "
            "Name a build without the bug, or leave --good out."
        )
