"""Run a stored result under the build that is in use now. It answers in plain data, like the other tasks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from reducer.batch import tasks
from reducer.errors import BadInputError, LateError
from reducer.findings import environment
from reducer.inputs import reading
from reducer.inputs.text import decode
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer
from reducer.options import Options
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner, Setting
from reducer.storage.earlier import StoredResult, release_of, stamp_of
from strategies.core.libraries import member_of
from strategies.shared import family

State = Literal["fails", "fixed", "other", "stale", "regression"]
_AS_IN_TRIAGE = Purpose.TRIAGE.watch()  # so that the failure can be compared with an input's


@dataclass(frozen=True)
class Revisit:
    state: State | None = None  # None where no run tells
    reason: str = ""
    signature: Sighting | None = None  # how it fails here
    ingredients: tuple[str, ...] = ()
    fault: str = ""  # as in a triage


def revisit(interpreter: Interpreter, stored: StoredResult, options: Options, is_thorough: bool) -> Revisit:
    """Where it is thorough, `fixed` also rests on a fresh process."""
    if stored.signature.kind == "test":
        return Revisit(reason="it was reduced under --test, which alone can tell its failure")
    if options.budget and options.budget < 1:
        return Revisit(reason="--budget ran out")
    if stored.signature.kind == "hang" and not (options.timeout or stored.timeout):
        return Revisit(reason="it is a hang, and only --timeout can say how long is too long")
    timeout = options.timeout or (stored.timeout if stored.signature.kind == "hang" else None)
    try:
        judge = _judge(interpreter, stored, replace(options, arguments=stored.arguments, timeout=timeout))
        found = _state(judge, stored, is_thorough)
    except BadInputError as error:
        return Revisit(reason=str(error))
    except LateError:
        return Revisit(reason="--budget ran out")
    return replace(found, reason=judge.runner.origins.masker().masked(found.reason)) if found.reason else found


def _judge(interpreter: Interpreter, stored: StoredResult, options: Options) -> Judge:
    path = stored.folder / "repro.py"
    undriven = replace(reading.read(path), text=_text_of(path))  # it may only define a module
    runner = Runner(interpreter, undriven, options, stored.folder)
    setting = Setting(mode="fork" if stored.was_forked else "fresh")
    unseen = Outcome(code=1, timed_out=False, output="", seconds=0)
    return Judge(runner, Criterion(stored.signature, setting=setting, rate=stored.rate), unseen).on_build(runner)


def _text_of(path: Path) -> str:
    return decode(path, path.read_bytes())


def _state(judge: Judge, stored: StoredResult, is_thorough: bool) -> Revisit:
    text = judge.runner.input.text
    outcome = judge.look_at(text, _AS_IN_TRIAGE)
    verdict = judge.criterion.verdict(outcome)
    if verdict.is_same:
        failure = judge.failure(outcome)
        fault = (
            ""
            if is_thorough or not failure
            else tasks.fault_of(judge.runner, failure, judge.criterion.setting, outcome)
        )
        return Revisit("fails", "", failure, tasks.ingredients_of(outcome), fault)
    if outcome.failures or outcome.code or verdict.answer is Answer.OTHER:
        return _failing_otherwise(judge, stored, outcome)
    if verdict.is_unchecked and "assert" not in text:
        return Revisit(reason=f"its result could not be checked: {verdict.reason}")
    if not is_thorough:
        return Revisit("fixed")
    if judge.plain_verdict(text).passes:
        return _passing(judge, stored, outcome)
    if judge.criterion.setting.mode == "fresh":
        return Revisit("other", "it fails in a plain run, and not under our hooks")
    return _state(judge.demanding(setting=Setting(mode="fresh")), stored, is_thorough)


def _passing(judge: Judge, stored: StoredResult, outcome: Outcome) -> Revisit:
    """A repro that passes shows a fix only if it is whole, still says what it said, and runs on a later build."""
    if not stored.is_verified or not stored.is_finished:
        return Revisit(reason="it passes, but its reduction was not finished, so that shows no fix")
    if stored.build and stored.build == stamp_of(outcome.build):
        return Revisit(reason="it passes on the very build on which it failed, so the failure comes and goes")
    for name in stored.disabled:
        enabled = judge.run(judge.runner.input.text.replace(name, f"{name}_"), _AS_IN_TRIAGE)
        if name not in enabled.passes:
            return Revisit("stale", f"it disables `{name}`, and this build runs no pass of that name")
    now = environment.describe(judge.runner, judge.criterion.setting, member_of(stored.repro) or family.TVM).get("tvm")
    if now and release_of(now) < release_of(stored.release):
        return Revisit("regression", f"it passes on {now}, and fails on the later {stored.release}")
    return Revisit("fixed")


def _failing_otherwise(judge: Judge, stored: StoredResult, outcome: Outcome) -> Revisit:
    verdict = judge.criterion.verdict(outcome)
    if (stored.folder / "passing.py").is_file():
        twin = judge.run(_text_of(stored.folder / "passing.py"), _AS_IN_TRIAGE)
        if twin.code or twin.failures:
            return Revisit("stale", f"passing.py does not pass either: {twin.summary}")
    elif verdict.answer is Answer.INVALID or (outcome.code and not outcome.failures):
        return Revisit("stale", f"it has no twin, and fails outside any step of TVM's: {outcome.summary}")
    failure = next(iter(outcome.failures), None)
    return Revisit("other", outcome.summary if failure else verdict.reason, failure, tasks.ingredients_of(outcome))
