"""The two things that are done to an input. Each answers in plain data, since it may run on another machine."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reducer.errors import BadInputError, BudgetError, LateError, NothingToReduceError, ResumeError
from reducer.inputs import reading
from reducer.judging.case import Case
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.pipeline import diagnose, reduction, refusals
from reducer.pipeline.first_look import first_look
from reducer.privacy.origins import Origins
from reducer.probe.protocol import ReadStdin
from reducer.progress import Progress
from reducer.result import Filing, Result
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits, Runner, Setting
from reducer.storage.folder import OutputFolder
from strategies.changes import ingredients
from strategies.changes.remedies import Remedy
from strategies.core.script import Script

PASSES = "passes"  # the reason for skipping an input that has no failure
UNCHECKED = "ends without an error, but not every output could be checked"
PATIENCE = 120.0  # without --timeout; one input that hangs must not stop the batch


@dataclass(frozen=True)
class Triage:
    signature: Sighting | None = None
    reason: str = ""  # why there is none
    ingredients: tuple[str, ...] | None = None  # the operators and options that its run showed
    unchecked: tuple[dict[str, str], ...] = ()  # as in summary.json
    is_cut_short: bool = False  # by --budget, so that it has to run again
    fault: str = ""  # the first step that breaks a check, with that check

    def masked(self, origins: Origins) -> Triage:
        """Return a copy for `index.html`. With no repro to show which values matter, each is masked by its origin."""
        if self.reason == PASSES:
            return self
        masker = origins.masker()
        reason, unchecked = masker.masked((self.reason, self.unchecked))
        signature = self.signature and self.signature.masked(masker)
        return replace(self, signature=signature, reason=reason, unchecked=unchecked)


@dataclass(frozen=True)
class Attempt:
    """What came of reducing one input."""

    error: str = ""
    finished: bool = False
    repro: str = ""
    ingredients: tuple[str, ...] = ()
    signature: Sighting | None = None
    cause: dict[str, Any] | None = None  # as in result.json
    filing: Filing = Filing()  # noqa: RUF009 - frozen
    remedy: tuple[str, ...] = ()  # the pass or the config keys that its workaround leaves out
    is_cut_short: bool = False  # by --budget, before there was any result

    @classmethod
    def from_result(cls, result: Result) -> Attempt:
        cause = result.cause.to_json() if result.cause else None
        change = result.step_on.row.change if result.step_on else None
        remedy = (change.drops or (change.name,)) if isinstance(change, Remedy) else ()
        is_finished, used = result.status == "reduced", tuple(result.ingredients)
        return cls("", is_finished, result.repro, used, result.signature, cause, result.filing, remedy)


def _reason(path: Path, error: Exception) -> str:
    text = " ".join(str(error).split())
    for prefix in (str(path.absolute()), str(path), path.name):
        text = text.removeprefix(prefix).lstrip(",: ")
    return text[:400]


def runner_of(interpreter: Interpreter, path: Path, options: Options) -> Runner:
    return Runner(interpreter, reading.read(path, options.target, options.inputs, options.trust_pickle), options)


def triage(interpreter: Interpreter, path: Path, options: Options, confirmed: list[Sighting]) -> Triage:
    """Triage one file within `options.budget`, which is the time that is left. A batch shares one `confirmed`."""
    try:
        runner = runner_of(interpreter, path, options)
        return verdict_on(runner, confirmed).masked(runner.origins)
    except LateError:
        return Triage(is_cut_short=True)
    except BadInputError as error:
        return Triage(reason=_reason(path, error))


def ingredients_of(outcome: Outcome) -> tuple[str, ...]:
    return tuple(sorted({*outcome.operators, *outcome.traits, *ingredients.options(outcome.facts.context)}))


def fault_of(runner: Runner, failure: Sighting, setting: Setting, run: Outcome) -> str:
    """Name the first step that breaks a check, which is the same for all symptoms of one bug."""
    judge = Judge(runner, Criterion(failure, setting=setting), run)
    if not diagnose.can_be_checked(judge):
        return ""
    _, fault = diagnose.checked(Case.starting_at(Script(runner.input.text), judge, run))
    return f"{fault.check.work.name}: {fault.check.broken}" if fault and fault.check else ""


def verdict_on(runner: Runner, confirmed: list[Sighting] | None = None) -> Triage:
    """Put a quick first look into plain data. A failure gets a plain run, unless its bucket is among `confirmed`.

    That is None for a caller that goes on to reduce the failure, which begins with a plain run.
    """

    def is_confirmed(failure: Sighting) -> bool:
        return confirmed is None or any(is_same_failure(each, failure, Relation.OTHER_INPUT) for each in confirmed)

    options = runner.options
    limits = Limits(options.timeout or PATIENCE, deadline=options.budget and time.monotonic() + options.budget)
    try:
        seen = first_look(runner, Purpose.TRIAGE, limits, is_confirmed)
    except LateError:
        return Triage(is_cut_short=True)
    except NothingToReduceError as error:
        return Triage(reason=_reason(runner.input.path, error))
    outcome = seen.outcome
    if outcome.timed_out and not options.timeout:
        return Triage(reason=f"still running after {PATIENCE:g} s; give --timeout to reduce hangs")
    if outcome.lacked_device_memory and runner.interpreter.jobs > 1:
        return Triage(reason="the GPU, which all runs share, ran out of memory; try it alone, or with --jobs 1")
    if seen.failure:
        if confirmed is not None and seen.plain:
            confirmed.append(seen.failure)
        fault = "" if confirmed is None else fault_of(runner, seen.failure, seen.setting, outcome)
        return Triage(seen.failure, ingredients=ingredients_of(outcome), fault=fault)
    unchecked = tuple(dataclasses.asdict(each) for each in outcome.unchecked)
    if outcome.failures or outcome.code or outcome.all(ReadStdin) or refusals.tests_left_out(outcome):
        return Triage(reason=_reason(runner.input.path, refusals.refusal(runner, outcome)), unchecked=unchecked)
    return Triage(reason=UNCHECKED if unchecked else PASSES, unchecked=unchecked)


def reduce(
    interpreter: Interpreter, path: Path, output: Path, options: Options, wanted: Sighting | None, progress: Progress
) -> Attempt:
    try:
        with OutputFolder(output) as folder, contextlib.closing(runner_of(interpreter, path, options)) as runner:
            try:
                return Attempt.from_result(reduction.run(runner, folder, progress, wanted))
            except BudgetError:
                return Attempt(is_cut_short=True)
            except NothingToReduceError as error:
                return Attempt(error=runner.origins.masker().masked(_reason(path, error)))
    except ResumeError:  # the folder holds work on another member of the bucket
        return reduce(interpreter, path, output, replace(options, resume=False), wanted, progress)
    except BadInputError as error:
        return Attempt(error=_reason(path, error))
