"""Note what the run of the input shows that we cannot do, or cannot do safely."""

from __future__ import annotations

from loguru import logger

from reducer.degradation import Degradations
from reducer.judging.case import Case
from reducer.probe import protocol


def degradations_in(case: Case) -> Degradations:
    degradations, runner = Degradations(), case.judge.runner
    for event in case.observed.all(protocol.Degraded):
        degradations.add(event.what, event.why)
    if case.judge.signature.is_unjudged and case.observed.unchecked:
        degradations.add("comparing with a reference", case.observed.unchecked[0].why)
    starts_programs = runner.options.test or case.observed.all(protocol.Spawned)
    if starts_programs and not runner.interpreter.has_overlays:
        if runner.interpreter.confines_programs:
            why = "this system allows no overlays, so they can write only in the scratch folder and --allow-write"
        elif runner.options.test:
            why = "this kernel cannot confine them, so a candidate that the test runs may change your files"
        else:
            why = "this kernel cannot confine them, so a candidate may start them only with the input's arguments"
        logger.warning(f"{'--test' if runner.options.test else 'The script'} starts other programs, and {why}.")
        degradations.add("confining subprocesses", why)
    return degradations
