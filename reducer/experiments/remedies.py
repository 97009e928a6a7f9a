"""Change the user's own script in what cures the reduced one, until it passes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from reducer.experiments.table import Kind, Table
from reducer.judging import messages
from reducer.judging.identity import is_verifier
from reducer.judging.outcome import Outcome
from reducer.judging.verdict import Answer, Verdict
from reducer.search.cancel import Cancel
from strategies.changes import remedies, removals
from strategies.changes.change import Change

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
        running = pool.submit(judge.run_plainly, change.text, cancel=cancel, name=judge.runner.input.script_name)
        hooked = judge.run(change.text, judge.watching(facts=False, blame=False))
        found = judge.criterion.verdict(hooked)
        if found.passes and (lost := _lost_options(table, hooked, change)):
            found = Verdict(Answer.INVALID, f"it also drops `{lost[0]}`")
        if not found.passes:
            cancel()
            return found
        plain = running.result()
    message = judge.signature.message
    if plain.code or (message.strip() and messages.appears_in(message, plain.output)):
        return Verdict(Answer.OTHER, "it fails in a fresh process")
    return found


def _lost_options(table: Table, outcome: Outcome, change: Change) -> list[str]:
    """Those that were in force at the failure, are in no step now, and are not in the change's words."""
    kept = {each for step in outcome.record.steps.values() for each in removals.options(step.context)}
    lost = (each for each in removals.options(table.case.observed.facts.context) if each not in kept)
    return [each for each in lost if not _is_named(each, change)]


def _is_named(option: str, change: Change) -> bool:
    return f"`{option.rpartition(' ')[2]}`" in change.words


KIND = Kind(changes, verdict, is_enough=lambda found: found.passes)
