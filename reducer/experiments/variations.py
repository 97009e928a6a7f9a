"""Vary one size, dtype, attribute, operator or target at a time, in a fixed number of runs."""

from __future__ import annotations

import itertools

from reducer.experiments.table import Kind, Table, by_the_judge
from reducer.judging.verdict import Answer, Verdict
from strategies.changes import variations
from strategies.changes.change import Change

_MOST_RUNS = 14


def changes(table: Table, _about: str) -> list[Change]:
    groups = variations.of(table.case.script)
    in_turn = [each for each in itertools.chain(*itertools.zip_longest(*groups)) if each][:_MOST_RUNS]
    return [each for group in groups for each in group if each in in_turn]


def verdict(table: Table, change: Change) -> Verdict:
    """A build for `c` ends with a text, and so never comes to what fails after the passes for another target."""
    found = by_the_judge(table, change)
    only_writes = (change.what, change.name) == ("target", "c") and not table.signature.running_pass
    if found.passes and only_writes and table.signature.stage == "build":
        return Verdict(Answer.UNCHECKED, "for this target TVM only writes source code, which was not compiled")
    return found


KIND = Kind(changes, verdict)
OF_THE_TARGET = Kind(lambda table, _about: variations.of_target(table.case.script), verdict)
