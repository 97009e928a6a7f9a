"""Put a module from beside the script into the script, so that the result runs alone."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.core.syntax import assignment, describe, ending, expression
from strategies.python.parameters import RUNNERS


def with_siblings(script: Script, modules: Mapping[str, str]) -> Script | None:
    """`modules` holds the text of each by name. None where the script imports none of them."""
    patch: dict[Any, Any] = {}
    for statement in script.all(ast.ImportFrom):
        if statement.module and statement.module in modules and not statement.level:
            renamed = [
                assignment(expression(each.asname), expression(each.name)) for each in statement.names if each.asname
            ]
            patch[statement] = [*_body(modules[statement.module]), *renamed]
    for plain in script.all(ast.Import):
        if len(plain.names) == 1 and plain.names[0].name in modules and script.names.uses_of(plain.names[0]):
            patch[plain] = _body(modules[plain.names[0].name])
            users = map(script.parent, script.names.uses_of(plain.names[0]))
            patch |= {user: expression(user.attr) for user in users if isinstance(user, ast.Attribute)}
    return candidate(script, patch, tidy=False)


def with_conftests(script: Script, texts: Sequence[str]) -> Script | None:
    """None where the script starts no test runner, and so has no use for their fixtures."""
    first = next((each for each in script.tree.body if not describe(each).startswith("from __future__")), None)
    if first is None or not texts or not any(ending(call) in RUNNERS for call in script.all(ast.Call)):
        return None
    return candidate(script, {first: [*(each for text in texts for each in _body(text)), first]}, tidy=False)


def _body(text: str) -> list[ast.stmt]:
    skipped = ("from __future__", "if __name__ ==")
    return [each for each in Script(text).tree.body if not describe(each).startswith(skipped)]
