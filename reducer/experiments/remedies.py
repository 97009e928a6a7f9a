"""List the remedies that the experiments on the result suggest, and judge any remedy."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator

from reducer.experiments import skips, soundness
from reducer.experiments.table import Kind, Table
from reducer.judging.identity import is_verifier
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.protocol import Work
from strategies.changes import ingredients, remedies
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.remedies import Remedy

_MOST_TRIED = 6
_ARGUMENTS = {Aspect.OPTION: "config", Aspect.DISABLED_PASS: "disabled_pass", Aspect.REQUIRED_PASS: "required_pass"}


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


def _verdict(table: Table, remedy: Remedy) -> Verdict:
    """Judge a remedy under our hooks, which also see a failure that the script hides or only prints."""
    judge = table.case.source
    lost_pass = remedy.name if remedy.aspect in (Aspect.PASS, Aspect.DISABLED_PASS) else ""
    watch = judge.watching(Purpose.TRY_WORKAROUND, lacks_pass=lost_pass)
    if remedy.aspect is Aspect.IMPORT:
        outcome = soundness.run_through(judge, remedy.text, remedy.name, watch)
    else:
        outcome = judge.run(remedy.text, watch, soundness.SLOWER * judge.patience)
    found = judge.criterion.verdict(outcome)
    if not found.passes:
        return found
    if lost := _lost_options(table, outcome, remedy):
        return Verdict(Answer.INVALID, f"it also drops `{lost[0]}`")
    if remedy.aspect is Aspect.IMPORT:
        return soundness.of_the_model(outcome)
    found = soundness.of_new_inputs(outcome)
    if found.passes and lost_pass:
        return soundness.without_pass(outcome, lost_pass, is_the_builds=remedy.aspect is Aspect.DISABLED_PASS)
    return found


def _lost_options(table: Table, outcome: Outcome, remedy: Remedy) -> list[str]:
    """Return the options that were in force at the failure and are in no step now, unless the remedy means that."""
    kept = {each for step in outcome.record.steps.values() for each in ingredients.options(step.context)}
    lost = (each for each in ingredients.options(table.case.observed.facts.context) if each not in kept)
    return [each for each in lost if each.rpartition(" ")[2] not in remedy.drops]


def _in_the_input(table: Table, remedy: ScriptChange) -> Verdict:
    assert isinstance(remedy, Remedy)
    return soundness.also_in_a_fresh_process(table.case.source, remedy.text, functools.partial(_verdict, table, remedy))


IN_THE_INPUT = Kind(verdict=_in_the_input)
