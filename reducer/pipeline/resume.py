"""Go on from a checkpoint, in the place of flattening."""

from __future__ import annotations

from dataclasses import replace

from loguru import logger

from reducer.errors import ResumeError
from reducer.judging.case import Case
from reducer.judging.shrinking import Terms, accept
from reducer.judging.sighting import Sighting
from reducer.storage import attachments
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import STATE, OutputFolder
from strategies.core.script import Script
from strategies.graph.forms import tagged


def is_at_input(case: Case, saved: Checkpoint) -> bool:
    """Before a wrong result was pinned too, since the real values that pinning needs are gone."""
    return saved.current == case.script.text or (bool(saved.stage) and saved.pinned is None)


def holds(case: Case, saved: Checkpoint, folder: OutputFolder) -> Script | None:
    """The saved script with its facts; None where it is not the failure that the input now has."""
    if saved.stage and not Sighting.from_json(saved.signature).is_refined_by(case.judge.signature):
        raise ResumeError(
            f"Cannot resume: the input failed with {saved.signature['summary']}, and now fails in another way. "
            "Start again without --resume."
        )
    runner = case.judge.runner
    attachments.restore(folder, STATE, runner.interpreter.area, runner.tensors)
    if is_at_input(case, saved):
        return case.script
    judge = _restored(case, saved).judge
    outcome = judge.reproduce(saved.current)
    if outcome is None:
        logger.info("The saved script is not the input's failure, so the search starts again from the input.")
        return None
    if saved.tags is None:  # an operator is then known by its variable's name
        return tagged(Script(saved.current, judge.facts(outcome)))
    return Script(saved.current, judge.facts(outcome), tuple((index, tag) for index, tag in saved.tags))


def resume(case: Case, saved: Checkpoint, script: Script, terms: Terms) -> Case:
    return accept(_restored(case, saved), script, "resume", "python", terms)


def _restored(case: Case, saved: Checkpoint) -> Case:
    source = case.source.demanding(pinned=saved.pinned or "")
    judge = source.under(source.criterion.alone()) if saved.flat else source
    judge = judge.demanding(pinned_steps=tuple(saved.pinned_steps))
    return replace(case, judge=judge, source=source, flat=saved.flat, is_pinned=saved.pinned is not None)
