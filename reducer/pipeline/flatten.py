"""The second stage: find a straight-line script that still shows the failure."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from loguru import logger

from reducer.degradation import Degradations
from reducer.errors import LateError
from reducer.inputs import imports
from reducer.judging.case import FLATTEN, Case
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.requirements import SameFault, Valid
from reducer.judging.sighting import Sighting
from reducer.options import AXES
from reducer.pipeline.observe import with_measured_rate
from reducer.probe import protocol
from reducer.search.shrinking import SearchContext, accept
from strategies.checks import whole_text
from strategies.core.script import Script
from strategies.flatten.origin import CannotFlattenError
from strategies.flatten.scripts import Goal, flattened
from strategies.graph.forms import tagged
from strategies.shared import family
from strategies.shared.record import Record


def is_allowed(case: Case) -> bool:
    """Flattening would undo --only and --skip."""
    return case.judge.runner.options.axes == AXES


def flatten(case: Case, context: SearchContext) -> Case:
    """The case at a flattened script; or still at the input, where there is none."""
    context.on_activity("rewriting the script with one operator a line", "")
    with context.degradations.tolerating("tracing operators to the model"):
        case = replace(case, history=(replace(case.history[0], tags=tagged(case.script).tags),))
    if not is_allowed(case) or context.is_late:
        return case
    with contextlib.suppress(LateError):
        if found := of_input(case.judge, case.observed, context.degradations):
            script, judge = found
            if judge.good and not (verdict := judge.on_build(judge.good).verdict(whole_text(script))).passes:
                context.degradations.add(
                    "flattening", f"the flattened script does not pass under --good ({verdict.words})"
                )
                return case
            if judge.criterion.rate < 1:  # what made it flaky may have been in the script
                judge = with_measured_rate(judge, script.text, known_failures=0)
            return accept(replace(case, judge=judge), script, FLATTEN, "python", context)
    return case


def of_input(judge: Judge, observed: Outcome, degradations: Degradations) -> tuple[Script, Judge] | None:
    """Where compiled code has to run, the result loads the real tensors as attachments; the search replaces them."""
    failure = _of_a_tuned_function(judge, observed) or judge.failure(observed)
    member = family.in_use(imports.libraries(judge.runner.input))
    if failure is None or failure.is_unjudged or failure.last_step is None or not (member and member.prints_own_source):
        return None
    is_made_wrongly = any(each.name == protocol.CREATE_PRIM_FUNC for each in judge.criterion.all(SameFault))
    if is_made_wrongly or failure.reference == protocol.TENSOR_EXPRESSIONS:
        return None  # the fault is already in the TIR that we would write
    reason = ""
    with degradations.tolerating("flattening"):
        record = _with_real_values(judge, observed, failure)
        criterion = (
            replace(judge.criterion, signature=failure) if record.is_tuned(failure.last_step) else judge.criterion
        )
        alone = judge.under(criterion.alone(), stored=dict(record.stored))
        try:
            for text in _texts(judge, record, failure):
                outcome = alone.reproduce(text) if judge.criterion.repeats > 1 else alone.run(text)
                if outcome and (instance := alone.failure(outcome)):
                    alone = alone.demanding(signature=_restated(alone.signature, instance))
                    return tagged(Script(text, alone.facts(outcome))), alone
                verdict = alone.criterion.verdict(outcome).words if outcome else "did not fail"
                reason = f"the flattened script is not the same failure ({verdict})"
                logger.debug(f"{reason}:\n{text[-4000:]}")
        except CannotFlattenError as error:
            unwritten = [
                each.why for each in observed.all(protocol.Degraded) if each.what.startswith(("writ", "print"))
            ]
            reason = reason or "; ".join([str(error), *unwritten[:1]])
        degradations.add("flattening", reason)
    return None


def _of_a_tuned_function(judge: Judge, observed: Outcome) -> Sighting | None:
    """A model that was built with a tuning database cannot be written without it, as that function can."""
    tuned = (each for each in observed.failures if observed.record.is_tuned(each.last_step))
    return next((each for each in tuned if each.comparison and judge.signature.comparison), None)


def _restated(original: Sighting, instance: Sighting) -> Sighting:
    """A check that is now ours brings its own tolerances. Any other failure keeps the input's words."""
    return instance if original.comparison else original


def _with_real_values(judge: Judge, observed: Outcome, failure: Sighting) -> Record:
    if observed.record.steps[failure.last_step or 0].kind != "run" or observed.record.is_tuned(failure.last_step):
        return observed.record
    watch = judge.watching(Purpose.STORE_VALUES, store=str(judge.runner.tensors), store_at=failure.last_step)
    if failure.audited and judge.criterion.repeats == 1:  # the audit is slow, and the flattened script gets its own
        record = judge.run(judge.runner.input.text, replace(watch, audit=False)).record
        return record if failure.last_step in record.steps else observed.record
    return (judge.reproduce(judge.runner.input.text, watch) or observed).record


def _texts(judge: Judge, record: Record, failure: Sighting) -> Iterator[str]:
    text = judge.runner.input.text
    goal = Goal(failure.last_step, failure.comparison, failure.breach, text)
    chain = record.chain(goal.last)
    kinds = [step.kind for step in chain]
    # A later module makes earlier steps unnecessary: those that cannot be written, and a schedule's primitives.
    cut = next((step for step in reversed(chain[:-1]) if step.kind in ("passes", "primitive")), None)
    stays = kinds[0] == "import" or record.is_tuned(goal.last)  # a model stays a model, and a trace a trace
    if failure.comparison or failure.breach or stays or cut is None or judge.criterion.all(SameFault):
        yield from flattened(record, goal)
        return
    if "primitive" not in kinds:
        yield from _if_any(record, goal)
    later = judge.reproduce(text, judge.watching(Purpose.RECORD, cut=cut.id, store=_store(judge, kinds)))
    module = later.record.modules.get(cut.id) if later else None
    if later and module and (module.well_formed or not judge.criterion.all(Valid)):
        yield from _if_any(replace(later.record, stored=record.stored), goal)
    if "primitive" in kinds or not module:
        yield from flattened(record, goal)


def _store(judge: Judge, kinds: list[str]) -> str:
    return str(judge.runner.tensors) if kinds[-1] == "run" else ""


def _if_any(record: Record, goal: Goal) -> Iterator[str]:
    try:
        yield from flattened(record, goal)
    except CannotFlattenError as error:
        logger.debug(f"Not flattened from this module: {error}")
