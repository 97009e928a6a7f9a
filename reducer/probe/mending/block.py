"""The block that goes into the user's script: the part of a module of means that their model needs."""

from __future__ import annotations

import ast
import pathlib
import textwrap
from typing import Any

from .. import versions

_HEAD = """\
def mended(importer):
    \"""Return TVM's importer, with other converters for the nodes that it gets wrong. It needs nothing around it.\"""
"""


class Block:
    """`functions` holds the means as they run here. The user gets the same text."""

    def __init__(self, module: str) -> None:
        text = versions.respelt(pathlib.Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8"))
        self._statements = ast.parse(text).body[2:]  # after the docstring and the import from __future__
        self.functions: dict[str, Any] = {}
        exec(compile(text, f"<{module}>", "exec"), self.functions)

    def text(self, tables: dict[str, list[str]], ending: str) -> str:
        """`tables` holds the lines of the dict that each function of that name returns."""
        definitions = {each.name: _plain(each) for each in self._statements if isinstance(each, ast.FunctionDef)}
        for name, lines in tables.items():
            definitions[name] = "\n".join(
                [f"def {name}():", "    return {", *(" " * 8 + each for each in lines), "    }"]
            )
        needed, waiting = set(), _names_in(ending)
        while waiting:
            needed |= waiting
            waiting = {name for each in waiting for name in _names_in(definitions.get(each, ""))} - needed
        imports = [each for each in self._statements if isinstance(each, (ast.Import, ast.ImportFrom))]
        parts = [ast.unparse(each) for each in imports if _bound_by(each) in needed]
        parts += [text for name, text in definitions.items() if name in needed]
        return _HEAD + textwrap.indent("\n".join([*parts, ending]), "    ") + "\n"


def _names_in(text: str) -> set[str]:
    return {each.id for each in ast.walk(ast.parse(text)) if isinstance(each, ast.Name)}


def _bound_by(statement: ast.Import | ast.ImportFrom) -> str:
    alias = statement.names[0]
    return alias.asname or alias.name.partition(".")[0]


def _plain(function: ast.FunctionDef) -> str:
    """Return a function's text without its annotations, which say only `Any`."""
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return ast.unparse(function)
