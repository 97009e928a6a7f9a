"""What a changed script has to show before it is called a workaround, whatever the change was."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from reducer.cancel import Cancel
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.jobs import Watch
from reducer.probe.protocol import Retried, Switchable
from strategies.changes import importers
from strategies.shared import record

SLOWER = 6  # a changed script goes on to build and run, where the input may have failed early


def runs(outcome: Outcome) -> list[record.Run]:
    return [step for step in outcome.record.steps.values() if isinstance(step, record.Run)]


def may_run_its_model(judge: Judge, text: str) -> bool:
    return "VirtualMachine" in text or bool(judge.runner.siblings)


def run_through(judge: Judge, text: str, importer: str, watch: Watch) -> Outcome:
    """Run a script as far as a run of its model, which we add where the script itself has none."""
    limit = SLOWER * judge.patience
    if may_run_its_model(judge, text):
        outcome = judge.run(text, watch, limit)
        if runs(outcome) or outcome.failures or outcome.timed_out:
            return outcome
    return judge.run(importers.going_on(text, importer), watch, limit)


def also_in_a_fresh_process(judge: Judge, text: str, under_our_hooks: Callable[[], Verdict]) -> Verdict:
    """Judge a form of the user's script in both ways, side by side. The fresh one gets the file as delivered."""
    cancel, name = Cancel(), judge.runner.input.script_name
    delivered = judge.runner.input.as_workaround(text)
    with ThreadPoolExecutor(1) as pool, (judge.cancel or Cancel()).calling(cancel):
        running = pool.submit(judge.plain_verdict, delivered, SLOWER * judge.patience, cancel, name)
        found = under_our_hooks()
        if not found.passes:
            cancel()
            return found
        plain = running.result()
    return found if plain.passes else Verdict(Answer.INVALID, plain.reason)


def of_new_inputs(outcome: Outcome) -> Verdict:
    """Judge a script that has passed by what its compiled code, if it has any, did with other inputs."""
    retried = next(iter(outcome.all(Retried)), None)
    if retried is None:
        return Verdict(Answer.UNCHECKED, "the script then passes, but our trial of other inputs did not finish")
    if retried.fault:
        return Verdict(Answer.INVALID, retried.fault)
    if retried.is_static:
        return Verdict(Answer.INVALID, "the compiled code then fails at a second size, which the model takes")
    if retried.refused:
        listed = ", ".join(map(str, dict.fromkeys(retried.refused)))
        return Verdict(Answer.OTHER, f"the script then passes, but the model refuses other values of input {listed}")
    return Verdict(Answer.PASSES)


def of_the_model(outcome: Outcome) -> Verdict:
    """Judge a script that has passed, and whose model has to be seen to be right."""
    found = of_new_inputs(outcome)
    if found.answer is Answer.INVALID:
        return found
    if not outcome.agrees:
        why = next((each.why for each in outcome.unchecked), "we saw no run of it")
        return Verdict(Answer.UNCHECKED, f"The model then builds, but its result was not checked: {why}")
    if found.passes and not _run_builds(outcome) <= _right_builds(outcome):
        return Verdict(Answer.UNCHECKED, "The model then runs, but no reference could judge it on other inputs")
    return found


def without_pass(outcome: Outcome, name: str, is_the_builds: bool) -> Verdict:
    """Judge whether the pass that a passing script now lacks was optional.

    A run vouches only for its own build, since a pass may matter to one target alone. TVM's own pipeline has every pass
    that it needs, so one that the script applied before it is the user's choice.
    """
    builds = [step for step in outcome.record.steps.values() if isinstance(step, record.Build)]
    right = _right_builds(outcome)
    if outcome.agrees:  # the script's own check may know what no reference does
        right |= _run_builds(outcome)
    are_safe = [each.id in right or not (is_the_builds or _has_own_pipeline(each)) for each in builds]
    if (are_safe and all(are_safe)) or outcome.all(Switchable):
        return Verdict(Answer.PASSES)
    why = f"no run shows that the code is right without `{name}`, and we found no option of TVM's that turns it off"
    return Verdict(Answer.UNCHECKED, why)


def _has_own_pipeline(build: record.Build) -> bool:
    is_none = any("pipeline" in name and value == "None" for name, value in build.options.items())
    return is_none or (build.own_pipeline and not build.pipeline)


def _run_builds(outcome: Outcome) -> set[int]:
    steps = (step for run in runs(outcome) for step in outcome.record.chain(run.id))
    return {step.id for step in steps if isinstance(step, record.Build)}


def _right_builds(outcome: Outcome) -> set[int]:
    return {build for each in outcome.all(Retried) for build in each.right}
