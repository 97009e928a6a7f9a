"""Find a flattened script that still shows the failure."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import replace

from loguru import logger

from reducer.degradation import tolerating
from reducer.judging.judge import ALONE, Judge
from reducer.judging.outcome import Outcome
from strategies.core.script import Script
from strategies.core.size import STORED
from strategies.flatten.scripts import flattened


def flatten(judge: Judge, observed: Outcome) -> Script | None:
    """Where compiled code has to run, the result loads the real tensors from files; the search replaces them."""
    with tolerating("flattening"):
        for text in _texts(judge, observed):
            for _ in range(judge.repeats):
                outcome = judge.run(text, setting=ALONE)
                if judge.failure(outcome):
                    return Script(text, judge.facts(outcome))
            logger.debug(f"This flattened script is not the same failure ({outcome.summary}):\n{text[-4000:]}")
    return None


def _texts(judge: Judge, observed: Outcome) -> Iterator[str]:
    failure = judge.failure(observed)
    if failure is None:
        return
    last = failure.comparison.run if failure.comparison else failure.step
    chain = observed.record.chain(last)
    if not chain:
        return
    text, observing = judge.runner.input.text, replace(judge.watch, observe=True)
    if chain[-1].kind == "run":
        folder = judge.runner.interpreter.folder / "shared" / STORED.strip("/")
        folder.mkdir(exist_ok=True)
        observing = replace(observing, store=tempfile.mkdtemp(dir=folder), store_at=last)
        observed = judge.reproduce(text, observing) or observed
        judge.stored = dict(observed.record.stored)
    whole = flattened(observed.record, last, failure.comparison)
    kinds = [step.kind for step in chain]
    if failure.comparison or kinds[0] == "import":  # a model stays a model
        yield from whole
        return
    # A later module makes earlier steps unnecessary: those that cannot be written, and a schedule's primitives.
    cut = next((step for step in reversed(chain[:-1]) if step.kind in ("passes", "primitive")), None)
    if "primitive" not in kinds:
        yield from whole
    later = cut and judge.reproduce(text, replace(observing, cut=cut.id))
    if (
        cut
        and later
        and (module := later.record.steps.get(cut.id, cut).module)
        and (module.well_formed or not judge.must_be_valid)
    ):
        yield from flattened(later.record, last)
    yield from whole
