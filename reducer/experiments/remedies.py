"""Change the user's own script in what cures the reduced one, until it passes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from reducer.cancel import Cancel
from reducer.experiments import soundness
from reducer.experiments.table import Kind, Table
from reducer.judging.identity import is_verifier
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.verdict import Answer, Verdict
from strategies.changes import remedies, removals
from strategies.changes.change import Change
from strategies.changes.repairs import mending

_MOST_TRIED = 6
_ARGUMENTS = {"option": "config", "disabled pass": "disabled_pass", "required pass": "required_pass"}


def changes(table: Table, guilty: str) -> Iterator[Change]:
    """`guilty` is the name of a pass or a schedule primitive, where the cause is one."""
    original = table.case.judge.runner.input.text
    distinct = {each.text: each for each in _remedies(table, original, guilty) if each.text != original}
    return itertools.islice(distinct.values(), _MOST_TRIED)


def _remedies(table: Table, text: str, guilty: str) -> Iterator[Change]:
    curing = [row.change for row in table.curing("removal")]
    for change in curing:
        if change.what in _ARGUMENTS:
            yield from remedies.without_option(text, change.name, _ARGUMENTS[change.what])
    is_primitive = guilty.islower() and "." not in guilty
    if is_primitive:
        yield from remedies.without_primitive(text, guilty)
    for name in filter(None, [guilty, *(each.name for each in curing if each.what == "pass")]):
        if not is_verifier(name):
            yield from remedies.without_pass(text, name.rpartition(".")[2])
    if guilty and not is_primitive and not is_verifier(guilty) and table.curing("skip", guilty):
        yield from remedies.with_pass_disabled(text, guilty, table.case.script.member.core)
    if any(each.what == "option" for each in curing):
        keys = [each for each in removals.options(table.case.observed.facts.context) if not re.search("[ =]", each)]
        yield from remedies.without_config(text, keys)
    if table.signature.stage == "import":
        yield from remedies.with_importer_flag(text)
    if any(each.what == "dynamic dimension" for each in curing):
        yield from remedies.with_static_shapes(text)


def verdict(table: Table, change: Change) -> Verdict:
    """Both under our hooks, which also see a failure that the script hides or only prints, and in a fresh process."""
    judge, cancel = table.case.source, Cancel()
    with ThreadPoolExecutor(1) as pool, (judge.cancel or Cancel()).calling(cancel):
        running = pool.submit(judge.plain_verdict, change.text, cancel=cancel, name=judge.runner.input.script_name)
        found = _under_hooks(table, change)
        if not found.passes:
            cancel()
            return found
        return running.result()


def _under_hooks(table: Table, change: Change) -> Verdict:
    judge, lacks_a_pass = table.case.source, change.what in (remedies.DISABLED_PASS, remedies.REMOVED_PASS)
    watch = judge.watching(Purpose.TRY_WORKAROUND, lacks_pass=change.name if lacks_a_pass else "")
    if change.what == remedies.OTHER_IMPORT:
        outcome = soundness.run_through(judge, change.text, change.name, watch)
    else:
        outcome = judge.run(mending.showing_the_original(change.text), watch, soundness.SLOWER * judge.patience)
    found = judge.criterion.verdict(outcome)
    if not found.passes:
        return found
    if lost := _lost_options(table, outcome, change):
        return Verdict(Answer.INVALID, f"it also drops `{lost[0]}`")
    if change.what == remedies.OTHER_IMPORT:
        return soundness.of_the_model(outcome, change.text)
    found = soundness.of_new_inputs(outcome, change.text)
    if found.passes and lacks_a_pass:
        return soundness.without_pass(outcome, change.name, is_the_builds=change.what == remedies.DISABLED_PASS)
    return found


def _lost_options(table: Table, outcome: Outcome, change: Change) -> list[str]:
    """Those that were in force at the failure, are in no step now, and are not in the change's words."""
    kept = {each for step in outcome.record.steps.values() for each in removals.options(step.context)}
    lost = (each for each in removals.options(table.case.observed.facts.context) if each not in kept)
    return [each for each in lost if not _is_named(each, change)]


def _is_named(option: str, change: Change) -> bool:
    return f"`{option.rpartition(' ')[2]}`" in change.words


KIND = Kind(changes, verdict, is_enough=lambda found: found.passes)
