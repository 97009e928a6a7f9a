"""Vary one size, dtype, attribute, operator or target at a time, in a fixed number of runs."""

from __future__ import annotations

import itertools

from reducer.experiments.table import Kind, Table
from strategies.changes import variations
from strategies.changes.change import Change

_MOST_RUNS = 14


def changes(table: Table, _about: str) -> list[Change]:
    groups = variations.of(table.case.script)
    in_turn = [each for each in itertools.chain(*itertools.zip_longest(*groups)) if each][:_MOST_RUNS]
    return [each for group in groups for each in group if each in in_turn]


KIND = Kind(changes)
OF_THE_TARGET = Kind(lambda table, _about: variations.of_target(table.case.script))
