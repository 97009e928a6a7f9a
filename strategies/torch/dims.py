"""Loosen the dynamic dimensions of an exported model."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import callee, expression, find, keyword
from strategies.graph.torch_form import AUTO


def _dims(script: Script) -> Iterator[ast.expr]:
    for call in script.all(ast.Call):
        if option := keyword(call, "dynamic_shapes"):
            for axes in find(script.resolved(option.value), ast.Dict):
                yield from (dim for dim in axes.values if not isinstance(dim, ast.Dict))


@independent
def drop_ranges(script: Script) -> Iterator[Edit]:
    """Torch refuses two definitions of one name, so all the axes that share a `Dim` change together."""
    groups: dict[str, list[ast.Call]] = collections.defaultdict(list)
    holders: dict[str, list[ast.expr]] = collections.defaultdict(list)
    for dim in _dims(script):
        for call in find(script.resolved(dim), ast.Call):
            if callee(call) in ("Dim", "AUTO", "DYNAMIC"):
                groups[ast.unparse(call)].append(call)
                holders[ast.unparse(call)].append(dim)
    for text, calls in groups.items():
        yield Edit(f"{text} -> AUTO", dict.fromkeys(holders[text], expression(AUTO)))
        for bound in calls[0].keywords:
            yield Edit(f"{bound.arg} of {text}", {keyword(call, bound.arg or ""): None for call in calls})
