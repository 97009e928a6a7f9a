"""One reduction: its stages in order, from the first run to the last file."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace

from loguru import logger

from reducer.errors import NothingToReduceError
from reducer.findings.other_failures import OtherFailures
from reducer.judging.cache import Cache
from reducer.judging.case import Case
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.sighting import Sighting
from reducer.pipeline import good_build, limits, resume, room
from reducer.pipeline.deliver import deliver
from reducer.pipeline.diagnose import cut_to_the_fault, diagnose
from reducer.pipeline.explain import Explanation
from reducer.pipeline.flatten import flatten
from reducer.pipeline.observe import observe
from reducer.pipeline.reduce import reduce
from reducer.pipeline.verify import verify
from reducer.progress import Progress
from reducer.report import files
from reducer.result import Result
from reducer.running.runner import Runner
from reducer.search.shrinking import SearchContext
from reducer.storage import checkpoint
from reducer.storage.checkpoint import Checkpoint
from reducer.storage.folder import OF_A_REDUCTION, OutputFolder
from reducer.storage.journal import Journal
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.registry import strategies_for

_SEARCH_SHARE = 0.75  # of --budget; the rest is for verifying and for the findings
_PLAIN_RUNS_TO_VERIFY = 2


def run(
    runner: Runner,
    folder: OutputFolder,
    progress: Progress,
    wanted: Sighting | None = None,
    trace: Callable[[str], str] = str,
) -> Result:
    """On an interrupt, the best script so far is on disk and `result.json` says that it is unfinished.

    `trace` is for an input that we derived from the user's: see `Subject`.
    """
    with good_build.started(runner) as good:
        return _run(runner, good, folder, progress, wanted, trace)


def _run(
    runner: Runner,
    good: Runner | None,
    folder: OutputFolder,
    progress: Progress,
    wanted: Sighting | None,
    trace: Callable[[str], str],
) -> Result:
    started, options = time.monotonic(), runner.options
    folder.refuse_to_hold(runner.input.path)
    folder.require_room_for(OF_A_REDUCTION)
    saved = Checkpoint.load(folder, checkpoint.identity(runner.input.digest, options)) if options.resume else None
    progress.runs = lambda: runner.runs

    case = observe(runner)
    _require(wanted, case.judge.signature)
    case = good_build.added_to(case, good)
    restored = resume.restore(case, saved, folder) if saved else None
    room.refuse_to_hold_needs(folder, case)
    if not restored:
        room.clear(folder, case)
    journal = Journal(folder, case, saved if restored else None, started)
    context = _context(case, journal, progress, started)
    case = _writing_to(folder, case, context)
    explanation = Explanation(journal, context, trace)
    try:
        case = diagnose(case, context)
        case = resume.resume(case, restored, context) if restored else flatten(case, context)
        case = reduce(cut_to_the_fault(case, context), context)
        logger.debug(f"The search has ended after {runner.runs} runs.")
        verified = verify(case, context, explanation.begin)
        logger.debug(f"The result is verified after {runner.runs} runs.")
        result = deliver(verified, folder, journal, context.degradations)
        result = explanation.added_to(result)
        logger.debug(f"What each strategy has cost and gained:\n{case.judge.cache.tally.table()}")
        result = replace(result, strategies=case.judge.cache.tally.costliest_first())
        return files.write(folder, journal.counted(result), verified.table.case, context.degradations)
    except BaseException:
        explanation.stop()
        with contextlib.suppress(OSError):
            journal.mark("interrupted")
        raise


def _require(wanted: Sighting | None, signature: Sighting) -> None:
    """`wanted` may come from another input of the bucket, or from a less close look at this one."""
    relations = (Relation.OTHER_INPUT, Relation.OTHER_BUILD)
    if wanted and not any(is_same_failure(wanted, signature, relation) for relation in relations):
        raise NothingToReduceError(f"fails in another way in a fresh process: {signature.summary}")
    logger.debug(f"The signature:\n{signature.describe()}")


def _context(case: Case, journal: Journal, progress: Progress, started: float) -> SearchContext:
    def on_activity(words: str, axis: str) -> None:
        progress.activity, progress.axis = words, axis

    def on_accept(accepted: Case, script: Script, axis: str) -> None:
        progress.tokens = min(progress.tokens, count_tokens(script.text))  # a detour may be longer for a while
        journal.accept(accepted, script, axis)

    progress.signature = case.judge.signature.summary
    progress.first_tokens = progress.tokens = case.input_tokens
    options, deadline = case.judge.runner.options, None
    if budget := options.budget:
        deadline = started + min(_SEARCH_SHARE * budget, budget - _PLAIN_RUNS_TO_VERIFY * case.judge.first.seconds)
    context = SearchContext(
        strategies_for(options.axes), deadline, limits.degradations_in(case), on_activity, on_accept, journal.keep
    )
    return replace(context, budget_ends=started + budget) if budget else context


def _writing_to(folder: OutputFolder, case: Case, context: SearchContext) -> Case:
    """Give the case a judge that saves its rejections and the other failures that it meets, and keeps to the budget."""
    others = OtherFailures(folder, case.judge.signature)
    cache = Cache(checkpoint.load_rejections(folder), lambda key: checkpoint.save_rejection(folder, key))
    return case.with_judge(cache=cache, on_other=others.consider, deadline=context.deadline)
