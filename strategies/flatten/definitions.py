"""A pass that a script defines cannot be written from the record, so its source goes into the flattened script."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from strategies.core.syntax import reads, writes


def definitions_of(text: str, names: Iterable[str]) -> list[str]:
    """The top-level statements that define these names, and all that those need, in order."""
    pending = set(names)
    body = ast.parse(text).body if pending else []
    needed: set[ast.stmt] = set()
    while found := [each for each in body if each not in needed and pending & _defined(each)]:
        needed.update(found)
        pending = {name.id for each in found for name in reads(each)}
    return [ast.unparse(each) for each in body if each in needed]


def _defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    return set(writes(statement)) if isinstance(statement, ast.Assign) else set()
