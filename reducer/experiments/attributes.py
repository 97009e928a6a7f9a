"""Leave out each attribute of an operator."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from reducer.experiments.table import Kind, Table
from strategies.changes.change import Change
from strategies.core.size import is_bare_layer
from strategies.core.strategy import candidate

_MOST = 4


def changes(table: Table, _about: str) -> Iterator[Change]:
    script = table.case.script
    calls = [call for call in script.all(ast.Call) if script.in_graph(call) or is_bare_layer(script, call)]
    attributes = [each for call in calls for each in call.keywords if each.arg]
    for attribute in attributes[::-1][:_MOST]:
        if without := candidate(script, {attribute: None}):
            name = str(attribute.arg)
            yield Change("attribute", name, f"Leave out the attribute `{name}`.", without.text)


KIND = Kind(changes)
