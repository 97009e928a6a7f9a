"""Split a script into its text, which may be private, and its code, whose names a reader has to see."""

from __future__ import annotations

import ast
import os
import re
from dataclasses import dataclass

from reducer.privacy.vocabulary import WORD
from strategies.core.script import Script
from strategies.core.syntax import assigned_name, string, value_of


@dataclass(frozen=True)
class Contents:
    strings: dict[str, str]  # each with the variable, key or parameter that names it, if one does
    comments: list[str]
    code: frozenset[str]  # the words of its names and numbers


def text_of(node: ast.AST) -> str:
    """Return the value of a string or bytes literal, and "" for any other node."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        return os.fsdecode(node.value)
    return ""


def contents_of(script: Script) -> Contents:
    names = _names_of_values(script)
    strings: dict[str, str] = {}
    code: set[object] = set()
    for node in script.nodes:
        if text := text_of(node):
            strings[text] = strings.get(text) or names.get(node, "")
        else:
            code.update(value for _, value in ast.iter_fields(node) if isinstance(value, str | int | float))
    words = frozenset(WORD.findall(" ".join(map(str, code))))
    return Contents(strings, re.findall(r"#.*", script.text), words)


def _names_of_values(script: Script) -> dict[ast.AST | None, str]:
    names: dict[ast.AST | None, str] = {}
    for node in script.nodes:
        if isinstance(node, ast.Assign):
            names[node.value] = _last_name(node.targets[0])
        elif isinstance(node, ast.AnnAssign):
            names[value_of(node)] = assigned_name(node)
        elif isinstance(node, ast.keyword):
            names[node.value] = node.arg or ""
        elif isinstance(node, ast.Dict):
            names.update((value, string(key) or "") for key, value in zip(node.keys, node.values))
        elif isinstance(node, ast.arguments):
            names.update(zip(reversed(node.defaults), (each.arg for each in reversed(node.args))))
        elif isinstance(node, ast.Call) and len(node.args) == 2:  # as in `os.getenv(name, default)`
            names[node.args[1]] = string(node.args[0]) or ""
    return names


def _last_name(target: ast.expr) -> str:
    if isinstance(target, ast.Subscript):
        return string(target.slice) or ""
    return str(getattr(target, "attr", None) or getattr(target, "id", ""))
