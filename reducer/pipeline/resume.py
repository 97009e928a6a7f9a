"""Go on from a checkpoint, with the script and the whole criterion that it holds."""

from __future__ import annotations

from dataclasses import dataclass, replace

from loguru import logger

from reducer.errors import ResumeError
from reducer.judging.case import Case
from reducer.judging.judge import Judge
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.pipeline.flatten import flatten
from reducer.search.shrinking import SearchContext, accept
from reducer.storage import attachments
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import STATE, OutputFolder
from strategies.core.script import Script
from strategies.graph.forms import tagged


@dataclass(frozen=True)
class Restored:
    """A checkpoint that still holds."""

    saved: Checkpoint
    judge: Judge
    outcome: Outcome | None  # the run of the saved script; None where the search has to begin at the input


def restore(case: Case, saved: Checkpoint, folder: OutputFolder) -> Restored | None:
    """Return None where the saved script is not the failure that the input now has."""
    now = case.judge.criterion
    if saved.signature and not is_same_failure(
        Sighting.from_json(saved.signature), now.signature, Relation.OTHER_INPUT
    ):
        raise ResumeError(
            f"Cannot resume: the input failed with {saved.signature['summary']}, and now fails in another way. "
            "Start again without --resume."
        )
    runner = case.judge.runner
    attachments.restore(folder, STATE, runner.interpreter.area, runner.tensors)
    judge = case.judge.under((now.alone() if saved.flat else now).restored(saved.criterion))
    # To find the operator of a wrong result takes the real values of one whole run, and those are gone.
    if saved.current == case.script.text or judge.criterion.lacks_a_pin:
        return Restored(saved, judge, None)
    outcome = judge.reproduce(saved.current)
    if outcome is None:
        logger.info("The saved script is not the input's failure, so the search starts again from the input.")
        return None
    return Restored(saved, judge, outcome)


def resume(case: Case, restored: Restored, context: SearchContext) -> Case:
    """Return the case at the saved script. Its history has the input and its flattened form, to go back to."""
    saved, criterion = restored.saved, restored.judge.criterion
    if restored.outcome is None:
        case = replace(case, judge=case.judge.under(case.judge.criterion.after(criterion)))
        return flatten(case, context)
    if saved.flat:
        case = flatten(case, context.aside())
    judge = case.judge.under(criterion)
    script = Script(
        saved.current, judge.facts(restored.outcome), tuple((index, tag) for index, tag in saved.tags or ())
    )
    if saved.tags is None:  # an operator is then known by its variable's name
        script = tagged(script)
    return accept(replace(case, judge=judge), script, "resume", "python", context)
