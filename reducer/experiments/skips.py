"""Skip one pass, as LLVM's opt-bisect does: the one that is asked about, or else each that changes the module."""

from __future__ import annotations

from reducer.experiments.table import Kind, Table
from reducer.probe.protocol import Passed
from strategies.changes.change import Aspect, ScriptChange

_MOST = 48


def changes(table: Table, about: str) -> list[ScriptChange]:
    names = [about] if about else _changing(table)
    return [
        ScriptChange(Aspect.PASS, name, f"Skip the pass `{name}`.", table.case.script.text, skip=name) for name in names
    ]


def _changing(table: Table) -> list[str]:
    """All of them or none, so that the rows can support a sentence about every pass."""
    if table.inspected is None:
        return []
    names = list(dict.fromkeys(each.name for each in table.inspected.all(Passed) if each.changed))
    return names if len(names) <= _MOST else []


KIND = Kind(changes)
