"""Loosen the dynamic dimensions of an exported model."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import callee, expression, find, integer, keyword
from strategies.graph.torch_form import AUTO


def _tables(script: Script) -> Iterator[ast.Dict]:
    """For each dynamic input, the `Dim` of each axis."""
    for call in script.all(ast.Call):
        if option := keyword(call, "dynamic_shapes"):
            tables = find(script.resolved(option.value), ast.Dict)
            yield from (table for table in tables if all(key and integer(key) is not None for key in table.keys))


@independent
def drop_ranges(script: Script) -> Iterator[Edit]:
    """Torch refuses two definitions of one name, so all the axes that share a `Dim` change together."""
    groups: dict[str, list[ast.Call]] = collections.defaultdict(list)
    holders: dict[str, list[ast.expr]] = collections.defaultdict(list)
    for dim in (dim for table in _tables(script) for dim in table.values):
        for call in find(script.resolved(dim), ast.Call):
            if callee(call) in ("Dim", "AUTO", "DYNAMIC"):
                groups[ast.unparse(call)].append(call)
                holders[ast.unparse(call)].append(dim)
    for text, calls in groups.items():
        yield Edit(f"{text} -> AUTO", dict.fromkeys(holders[text], expression(AUTO)))
        for bound in calls[0].keywords:
            yield Edit(f"{bound.arg} of {text}", {keyword(call, bound.arg or ""): None for call in calls})
    for table in _tables(script):
        yield Edit(f"{ast.unparse(table)} -> None", {table: ast.Constant(None)})
