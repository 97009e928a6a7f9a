"""List the remedies that the experiments on the result suggest, and judge any remedy."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from reducer.cancel import Cancel
from reducer.experiments import skips, soundness
from reducer.experiments.table import Kind, Table
from reducer.judging.identity import is_verifier
from reducer.judging.judge import Judge
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.protocol import Acquitted, Work
from strategies.changes import ingredients, remedies
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.remedies import Remedy
from strategies.changes.repairs import mending

_MOST_TRIED = 6
_ARGUMENTS = {Aspect.OPTION: "config", Aspect.DISABLED_PASS: "disabled_pass", Aspect.REQUIRED_PASS: "required_pass"}
_GOT_TO = {
    "import": "The import then fails",
    "passes": "The model is then imported, and a pass fails",
    "build": "The model is then imported, and its build fails",
    "run": "The model then builds, and fails when it runs",
}


def suggested(table: Table, guilty: list[str]) -> Iterator[Remedy]:
    """Change the user's script in what cures the result. `guilty` names the passes or primitives at fault."""
    original = table.case.judge.runner.input.text
    distinct = {each.text: each for each in _remedies(table, original, guilty) if each.text != original}
    return itertools.islice(distinct.values(), _MOST_TRIED)


def _remedies(table: Table, text: str, guilty: list[str]) -> Iterator[Remedy]:
    curing = [row.change for row in table.curing("removal")]
    for change in curing:
        if change.aspect in _ARGUMENTS:
            yield from remedies.without_option(text, change.name, _ARGUMENTS[change.aspect])
    primitives = [name for name in guilty if name.islower() and "." not in name]
    passes = [name for name in guilty if name not in primitives and not is_verifier(name)]
    for name in primitives:
        yield from remedies.without_primitive(text, name)
    for name in [*passes, *(each.name for each in curing if each.aspect is Aspect.PASS and not is_verifier(each.name))]:
        yield from remedies.without_pass(text, name.rpartition(".")[2])
    for name in passes:
        if skips.of_step(table, Work("pass", name)).verdict.passes:
            yield from remedies.with_pass_disabled(text, name, table.case.script.member.core)
    if any(each.aspect is Aspect.OPTION for each in curing):
        keys = [each for each in ingredients.options(table.case.observed.facts.context) if not re.search("[ =]", each)]
        yield from remedies.without_config(text, keys)
    if table.signature.stage == "import":
        yield from remedies.with_importer_flag(text)
    if any(each.aspect is Aspect.DYNAMIC_DIMENSION for each in curing):
        yield from remedies.with_static_shapes(text)


def verdict(table: Table, judge: Judge, remedy: ScriptChange) -> Verdict:
    """Judge a remedy under our hooks, which also see a failure that the script hides or only prints."""
    assert isinstance(remedy, Remedy)
    lost_pass = remedy.name if remedy.aspect in (Aspect.PASS, Aspect.DISABLED_PASS) else ""
    if remedy.repair:  # the model is another one, so the criterion of the input says nothing about it
        watch = Purpose.TRY_WORKAROUND.watch()
        if table.signature.comparison:
            watch = Purpose.BLAME_OPERATOR.watch(watch)
    else:
        watch = judge.watching(Purpose.TRY_WORKAROUND, lacks_pass=lost_pass)
    if remedy.aspect is Aspect.IMPORT:
        outcome = soundness.run_through(judge, remedy.text, remedy.name, watch)
    else:
        outcome = judge.run(mending.showing_the_original(remedy.text), watch, soundness.SLOWER * judge.patience)
    found = _after_repair(table, outcome) if remedy.repair else judge.criterion.verdict(outcome)
    if not found.passes:
        return found
    if not remedy.repair and (lost := _lost_options(table, outcome, remedy)):
        return Verdict(Answer.INVALID, f"it also drops `{lost[0]}`")
    if remedy.aspect is Aspect.IMPORT:
        return soundness.of_the_model(outcome, remedy.text)
    found = soundness.of_new_inputs(outcome, remedy.text)
    if found.passes and lost_pass:
        return soundness.without_pass(outcome, lost_pass, is_the_builds=remedy.aspect is Aspect.DISABLED_PASS)
    return found


def _after_repair(table: Table, outcome: Outcome) -> Verdict:
    if outcome.timed_out:
        return Verdict(Answer.UNCHECKED, "it did not finish in the time that it was given")
    if not outcome.failures:
        return Verdict(Answer.INVALID, outcome.summary) if outcome.code else Verdict(Answer.PASSES)
    failure = outcome.failures[0]
    if _is_same(table, failure):
        return Verdict(Answer.SAME)
    if failure.kind == "exception" and (failure.source != "tvm" or not failure.stage):
        return Verdict(Answer.INVALID, failure.summary)
    return Verdict(Answer.OTHER, _how_far(failure, outcome), failure)


def _is_same(table: Table, failure: Sighting) -> bool:
    """Compare with the repro's failure. The input's may name several operators, and one that is left is another."""
    if failure.comparison and (pinned := table.case.judge.criterion.pinned):
        return failure.comparison.culprit == pinned
    names_it_among_others = is_same_failure(failure, table.signature, Relation.OTHER_BUILD)
    return names_it_among_others or is_same_failure(table.signature, failure, Relation.OTHER_INPUT)


def _how_far(failure: Sighting, outcome: Outcome) -> str:
    if failure.is_unjudged and failure.comparison:
        but = "".join(f", but {each.reason}" for each in outcome.all(Acquitted)[:1])
        return f"The model then builds and runs. It fails the script's own comparison{but}"
    if failure.comparison:
        return f"The model then builds and runs, and gives a {failure.summary}"
    return f"{_GOT_TO.get(failure.stage, 'The script then fails')}: {failure.summary}"


def _lost_options(table: Table, outcome: Outcome, remedy: Remedy) -> list[str]:
    """Return the options that were in force at the failure and are in no step now, unless the remedy means that."""
    kept = {each for step in outcome.record.steps.values() for each in ingredients.options(step.context)}
    lost = (each for each in ingredients.options(table.case.observed.facts.context) if each not in kept)
    return [each for each in lost if each.rpartition(" ")[2] not in remedy.drops]


def delivered(table: Table, remedy: ScriptChange) -> str:
    """Return the text of `workaround.py`. A rewritten model comes with the input's check of its values."""
    is_rewritten = isinstance(remedy, Remedy) and remedy.repair
    return remedy.text + (table.case.source.runner.input.check if is_rewritten else "")


def _in_the_input(table: Table, remedy: ScriptChange) -> Verdict:
    """The user's script also has to pass in a fresh process, which runs beside the one under our hooks."""
    judge, cancel = table.case.source, Cancel()
    limit, name = soundness.SLOWER * judge.patience, judge.runner.input.script_name
    with ThreadPoolExecutor(1) as pool, (judge.cancel or Cancel()).calling(cancel):
        running = pool.submit(judge.plain_verdict, delivered(table, remedy), limit, cancel, name)
        found = verdict(table, judge, remedy)
        if not found.passes:
            cancel()
            return found
        plain = running.result()
    return found if plain.passes else Verdict(Answer.INVALID, plain.reason)


IN_THE_INPUT = Kind(verdict=_in_the_input)
IN_THE_REPRO = Kind(verdict=lambda table, remedy: verdict(table, table.case.judge, remedy))
