"""What a script imports: libraries for the fork server to preload, and modules that lie beside it."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs.reading import Input
from reducer.inputs.text import decode
from strategies.core.libraries import imported
from strategies.core.syntax import dotted, find

_IN_ANY_ORDER = {"numpy", "tvm", "tvm_ffi", "torch", "onnx", "pytest"}  # pytest loads no native code
_OF_A_PROJECT = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", ".git")
_SETTINGS = ("os.environ", "sys.path", "os.putenv")


def is_local(folder: Path, name: str) -> bool:
    root = name.partition(".")[0]
    return (folder / f"{root}.py").is_file() or (folder / root / "__init__.py").is_file()


def siblings(given: Input) -> dict[str, str]:
    """The text of each module beside the script that it imports, directly or through another."""
    found: dict[str, str] = {}
    pending = list(imported(given.text))
    while pending:
        name = pending.pop()
        path = given.path.parent / f"{name}.py"
        if name not in found and path != given.path and path.is_file():
            try:
                text = decode(path, path.read_bytes())
                pending += imported(text)
            except (BadInputError, OSError, SyntaxError):
                continue  # the script's own run will say what is wrong with it
            found[name] = text
    return found


def conftests(given: Input) -> list[str]:
    """The text of each `conftest.py` that pytest would load for the script, the outermost first."""
    found: list[str] = []
    for folder in given.path.parents:
        with contextlib.suppress(BadInputError, OSError):
            found.insert(0, decode(folder / "conftest.py", (folder / "conftest.py").read_bytes()))
        if any(os.path.exists(folder / name) for name in _OF_A_PROJECT):
            break
    return found


def libraries(given: Input) -> list[str]:
    """In the order in which they are imported. The standard library is too quick to matter."""
    names = [name for text in (given.text, *siblings(given).values()) for name in imported(text)]
    installed = (name for name in names if not is_local(given.path.parent, name))
    return [name for name in dict.fromkeys(installed) if name.partition(".")[0] not in sys.stdlib_module_names]


def settings(text: str) -> list[ast.stmt]:
    """Return the statements that may set `os.environ` or `sys.path`, which preloading would ignore."""
    simple = (each for each in ast.parse(text).body if isinstance(each, ast.Assign | ast.Expr))
    return [each for each in simple if any(dotted(a).startswith(_SETTINGS) for a in find(each, ast.Attribute))]


def prelude(text: str) -> list[str]:
    """Return the settings that do nothing else and need no other line, so that a fork server can repeat them."""
    return [ast.unparse(each) for each in settings(text) if _is_only_a_setting(each)]


def _is_only_a_setting(statement: ast.stmt) -> bool:
    names = {each.id for each in find(statement, ast.Name)}
    called = (dotted(each.func) for each in find(statement, ast.Call))
    return names <= {"os", "sys"} and all(name.startswith((*_SETTINGS, "os.getenv", "os.path.")) for name in called)


def may_depend_on_order(given: Input) -> bool:
    """Whether preloading could hide this script's failure."""
    local = any(is_local(given.path.parent, name) for name in imported(given.text))
    unusual = {name.partition(".")[0] for name in libraries(given)} - _IN_ANY_ORDER
    return local or bool(unusual) or _sets_before_an_import(given.text) or "ctypes" in given.text


def _sets_before_an_import(text: str) -> bool:
    """A setting that follows every import is made after the libraries have loaded, with or without preloading."""
    tree = ast.parse(text)
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    is_any_deferred = any(node not in tree.body for node in imports)  # such a one may run at any time
    return any(is_any_deferred or any(node.lineno >= each.lineno for node in imports) for each in settings(text))
