"""Keep a result the input's bug: go back to the last step that had what it has lost, and guard that from then on."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

from loguru import logger

from reducer.degradation import Degradations
from reducer.errors import NothingToReduceError
from reducer.experiments import cures
from reducer.experiments.table import Table
from reducer.inputs import imports
from reducer.judging.case import Case
from reducer.judging.judge import Guard
from reducer.judging.shrinking import Terms
from reducer.judging.verdict import Answer, Verdict
from reducer.pipeline import flatten
from reducer.probe.protocol import Raised
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner
from strategies.core.script import Script


@contextlib.contextmanager
def good_build(runner: Runner) -> Iterator[Runner | None]:
    if runner.options.good is None:
        yield None
        return
    libraries = imports.libraries(runner.input)
    with Interpreter(runner.options.good, runner.options.jobs, libraries, runner.options.writable) as interpreter:
        yield runner.sibling(interpreter)


def with_good(case: Case, good: Runner | None) -> Case:
    if good is None:
        return case
    verdict = cures.on_build(good, case.judge, case.script)
    if verdict.answer is Answer.INVALID and _passes_flattened(case, good):
        logger.info(f"The input is out of date under --good ({verdict.reason}), but passes there once flattened.")
    else:
        _require_a_pass(good, verdict)
    return replace(case, good=good)


def _passes_flattened(case: Case, good: Runner) -> bool:
    found = flatten.of_input(case.judge, case.observed, Degradations()) if flatten.is_allowed(case) else None
    if found is None:
        return False
    script, judge = found
    return cures.on_build(good, judge, script).passes


def _require_a_pass(good: Runner, of_the_input: Verdict) -> None:
    if not of_the_input.passes:
        raise NothingToReduceError(
            f"The input has to pass under --good {good.options.good}, and does not ({of_the_input.words}). "
            "Name a build without the bug, or leave --good out."
        )


def drifted(case: Case, table: Table, terms: Terms) -> Case | None:
    """The case to go on from; None where the result has lost nothing. Past --budget, only --good is asked."""
    if case.good and not _passes_on(case.good, table):
        return _gone_back(case, cures.good_build(case.good), 1 if case.flat and len(case.history) > 2 else 0)
    if terms.is_late:
        return None
    with terms.degradations.tolerating("checking the result against the input's cures"):
        if lost := cures.lost(table, case):
            return _gone_back(case, *lost)
    return None


def _passes_on(good: Runner, table: Table) -> bool:
    judge = replace(table.case.judge, deadline=math.inf)
    verdict = cures.on_build(good, judge, Script(table.text))
    if len(table.case.history) == 1:  # there is no step to go back to
        _require_a_pass(good, verdict)
        return True
    if not verdict.passes:
        return False
    return not replace(judge, runner=good).run_plainly(table.text, cures.limit_on(good, judge)).code


def _gone_back(case: Case, guard: Guard, start: int) -> Case:
    good, bad = start, len(case.history) - 1
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if guard.holds(case.judge, case.history[middle].script()) else (good, middle)
    logger.info(
        f"A step ({case.history[bad].by}) has lost a cure of the input ({guard.name}); going back to before it."
    )
    judge = case.judge.distrusting(case.history[bad].text, case.history[bad].by)
    guards = (*(each for each in judge.guards if each.name != guard.name), guard)
    earlier = replace(
        case, history=case.history[: good + 1], judge=replace(judge, guards=guards, distrusted=case.judge.distrusted)
    )
    return earlier.from_source() if good == 0 else earlier


def loosened(case: Case, table: Table, terms: Terms) -> Case | None:
    """All that a check of the script's own names has stayed as it was. With a build or a twin to keep each step honest,
    only the check has to."""
    signature, criterion = case.judge.signature, case.judge.criterion
    if not signature.is_unjudged or signature.kind != "exception" or criterion.is_loose or terms.is_late:
        return None
    if case.good:
        guard = cures.good_build(case.good)
    elif _finds_a_text(case) and (twins := table.curing("twin")):
        guard = cures.keeping(twins[0].change)
    else:
        return None
    outcome = case.judge.run(case.script.text, case.judge.watching(is_loose=True))
    failure = next((each for each in outcome.failures if each.is_unjudged and each.name == signature.name), None)
    if failure is None or not guard.holds(case.judge, case.script):
        return None
    judge = replace(case.judge.demanding(signature=failure, is_loose=True), guards=(*case.judge.guards, guard))
    return case.then(Script(case.script.text, judge.facts(outcome), case.script.tags), "loosen", judge)


def _finds_a_text(case: Case) -> bool:
    """Such a check fails on what is there. Any other fails on what is missing, as it may for a smaller program too,
    whatever that one's twin does."""
    return any(event.check and event.check.is_about_presence for event in case.observed.all(Raised))
