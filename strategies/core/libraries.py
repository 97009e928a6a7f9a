"""What a script imports."""

from __future__ import annotations

import ast
import functools

from strategies.core.syntax import walk
from strategies.shared import family


@functools.lru_cache(maxsize=8)  # every stage asks this of the input, which may take seconds to parse
def imported(text: str) -> tuple[str, ...]:
    """In order. A name that is imported from a module may be a module too."""
    names = []
    for node in walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return tuple(names)


def member_of(text: str) -> family.Member | None:
    """The compiler of TVM's family that it uses."""
    return family.in_use(imported(text))
