"""Remove each remaining ingredient alone."""

from __future__ import annotations

from reducer.experiments.table import Kind, Table
from strategies.changes import removals
from strategies.changes.change import Change

_MOST = 30


def changes(table: Table, _about: str) -> list[Change]:
    return removals.of(table.case.script)[:_MOST]


KIND = Kind(changes)
