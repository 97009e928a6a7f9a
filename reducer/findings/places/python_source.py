"""TVM's Python, as it is installed."""

from __future__ import annotations

import ast
import functools
import re
import textwrap
import tokenize
from dataclasses import dataclass
from pathlib import Path

from reducer.result import SourcePlace
from strategies.core.syntax import find

_EXCERPT_LINES, _LINE_WIDTH = 9, 160


@dataclass(frozen=True)
class Function:
    """One at the top of a module or of a class, with all that it defines within itself."""

    file: str
    name: str
    first: int
    last: int

    @property
    def text(self) -> str:
        return "\n".join(_lines(self.file)[self.first - 1 : self.last])

    @property
    def callers(self) -> int:
        """In its own file. A fault in a helper that many share would have broken them all."""
        calls = re.findall(rf"(?<!def )\b{re.escape(self.name.rpartition('.')[2])}\(", "\n".join(_lines(self.file)))
        return max(1, len(calls))


@functools.lru_cache(64)
def _lines(file: str) -> list[str]:
    try:
        with tokenize.open(file) as source:
            return source.read().split("\n")
    except OSError:
        return []


@functools.lru_cache(64)
def _functions(file: str) -> list[Function]:
    try:
        module = ast.parse("\n".join(_lines(file)))
    except SyntaxError:  # it is for a later Python than ours
        return []
    bodies = {"": module.body, **{f"{each.name}.": each.body for each in module.body if isinstance(each, ast.ClassDef)}}
    return [
        Function(file, prefix + each.name, each.lineno, each.end_lineno or each.lineno)
        for prefix, body in bodies.items()
        for each in body
        if isinstance(each, ast.FunctionDef)
    ]


def function_at(file: str, line: int) -> Function | None:
    return next((each for each in _functions(file) if each.first <= line <= each.last), None)


def only_forwards(file: str, line: int) -> bool:
    """Return whether a line is a call that hands on its function's own parameters, unchanged and in their order."""
    function = function_at(file, line)
    if function is None:
        return False
    tree = ast.parse("\n".join(_lines(file)))
    definition = next(each for each in find(tree, ast.FunctionDef) if each.lineno == function.first)
    call = next((each for each in find(definition, ast.Call) if each.lineno <= line <= (each.end_lineno or 0)), None)
    if call is None:
        return False
    parameters = [each.arg for each in find(definition.args, ast.arg)]
    given = [getattr(each, "id", "") for each in call.args if not isinstance(each, ast.Attribute | ast.Constant)]
    return set(given) <= set(parameters) and given == sorted(given, key=parameters.index)


def line_of(file: str, number: int) -> str:
    return "".join(_lines(file)[number - 1 : number]).strip()


def excerpt(file: str, line: int, first: int = 1) -> str:
    """Around a line, and not from before `first`."""
    start = max(first, line - _EXCERPT_LINES // 2)
    lines = textwrap.dedent("\n".join(_lines(file)[start - 1 : start - 1 + _EXCERPT_LINES])).rstrip().splitlines()
    marked = (f"{'>' if number == line else ' '}{number:5}  {text}" for number, text in enumerate(lines, start))
    return "\n".join(each[:_LINE_WIDTH].rstrip() for each in marked)


def in_repository(file: str, packages: list[Path]) -> str | None:
    """None for a file that is not the compiler's. TVM keeps its package in `python/`."""
    for package in sorted(packages, key=lambda each: -len(each.parts)):
        if Path(file).is_relative_to(package):
            prefix = "python/" if package.name == "tvm" else ""
            return f"{prefix}{Path(file).relative_to(package.parent).as_posix()}"
    return None


def place(file: str, line: int, packages: list[Path], why: str) -> SourcePlace:
    function = function_at(file, line)
    shown = excerpt(file, line, function.first if function else 1)
    return SourcePlace(in_repository(file, packages), function.name if function else None, line, why, shown)
