"""The checks of a script: what it asserts of TVM. An edit inside one would change the question, not the case."""

from __future__ import annotations

import ast
import re

from strategies.core.syntax import callee

_COMPARISON = re.compile(r"assert_\w+|allclose|isclose|array_equal|assert[A-Z]\w+")


def is_comparison(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and _COMPARISON.fullmatch(callee(node)) is not None


def is_check(node: ast.AST) -> bool:
    return isinstance(node, ast.Assert) or is_comparison(node)


def tolerances(check: ast.AST) -> list[ast.expr]:
    """What a check takes besides the two things that it compares."""
    if isinstance(check, ast.Compare):
        return check.comparators if isinstance(check.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE) else []
    if isinstance(check, ast.Call) and is_comparison(check):
        return [*check.args[2:], *(each.value for each in check.keywords if (each.arg or "tol").endswith("tol"))]
    return []
