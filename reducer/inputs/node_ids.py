"""A pytest node id as the input: `FILE::TEST`, with or without a class and parameters."""

from __future__ import annotations

import ast
import os
from pathlib import Path

from reducer.errors import BadInputError
from strategies.core.syntax import dotted, find

# The empty expressions keep a `-m` or `-k` in the configuration from deselecting the test that the user has named.
_RUNNER = """

if __name__ == "__main__":
    import pytest

    raise SystemExit(pytest.main([__file__ + {suffix!r}, "-m", "", "-k", ""]))
"""


def split(path: Path) -> tuple[Path, str]:
    """The file, and the test in it; which is empty for a plain path."""
    file, mark, test = str(path).partition(".py::")
    return (Path(f"{file}.py"), test) if mark and not os.path.lexists(path) else (path, "")


def name_of(path: Path) -> str:
    """Without the file's folder. A test's parameters may have slashes of their own."""
    file, test = split(path)
    return f"{file.name}::{test}" if test else file.name


def selecting(text: str, test: str, file: Path) -> str:
    """The script that runs this test alone, in the place of whatever the file does as a script."""
    tree = ast.parse(text)
    name = test.partition("[")[0].partition("::")[0]
    defined = [each.name for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    if name not in defined and name not in text:
        tests = ", ".join([each for each in defined if each.lower().startswith("test")][:10])
        raise BadInputError(f"{file} has no test {name}. It has: {tests or 'none'}.")
    lines = text.split("\n")
    for block in reversed([each for each in tree.body if _is_main_block(each)]):
        del lines[block.lineno - 1 : block.end_lineno]
    return "\n".join(lines).rstrip() + "\n" + _RUNNER.format(suffix=f"::{test}")


def _is_main_block(node: ast.stmt) -> bool:
    is_about_name = isinstance(node, ast.If) and any(dotted(each) == "__name__" for each in find(node.test, ast.Name))
    return is_about_name and "__main__" in ast.unparse(node) and not getattr(node, "orelse", None)
