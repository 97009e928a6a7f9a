"""Whether a changed script still asks TVM what the first one did, as far as its text can tell."""

from __future__ import annotations

import ast
import collections

from strategies.core.checks import is_check
from strategies.core.script import Script
from strategies.core.syntax import callee, describe, dotted, is_graph_function, is_ir_function

_BRANCHES = (ast.If, ast.IfExp, ast.Try, ast.While, ast.BoolOp)


def is_still_asked(script: Script, other: Script, may_lose_calls: bool) -> bool:
    """`may_lose_calls` where a run will show whether the step that failed is still there."""
    if catches(script) or _checks(script) != _checks(other) or _branches(script) != _branches(other):
        return False
    if any(not _is_about_checks(branch) for branch in _branch_nodes(script)) and (
        _checks(script) or not may_lose_calls
    ):
        return False  # the change may only have steered round the failure
    lost = _calls(script) - _calls(other)
    return may_lose_calls or not any(map(_is_essential, lost))


def catches(script: Script) -> bool:
    """Then it may seem to pass only because it has swallowed another error."""
    return any(isinstance(node, ast.Try) and node.handlers for node in script.nodes)


def _is_essential(name: str) -> bool:
    """Not one that only makes a value or an option."""
    return not name.startswith(("np.", "torch.", "float", "math.")) and not name.endswith("PassContext")


def _own_nodes(script: Script) -> list[ast.AST]:
    """Those that Python runs to drive TVM, and not the program that is compiled."""

    def is_compiled(node: ast.AST) -> bool:
        return any(is_ir_function(each) or is_graph_function(each) for each in script.ancestors(node))

    kinds = (*_BRANCHES, ast.Call, ast.Assert)
    return [node for node in script.nodes if isinstance(node, kinds) and not is_compiled(node)]


def _checks(script: Script) -> list[str]:
    return [ast.unparse(node) for node in _own_nodes(script) if is_check(node)]


def _branch_nodes(script: Script) -> list[ast.AST]:
    return [node for node in _own_nodes(script) if isinstance(node, _BRANCHES) and node not in script.checked]


def _branches(script: Script) -> list[str]:
    return [describe(getattr(node, "test", node)) for node in _branch_nodes(script)]


def _is_about_checks(branch: ast.AST) -> bool:
    """The guard of `__main__`, or an `if` that only raises or exits."""
    if not isinstance(branch, ast.If) or branch.orelse:
        return False
    last = branch.body[-1]
    return (
        "__name__" in describe(branch.test)
        or isinstance(last, ast.Raise)
        or callee(getattr(last, "value", None)) == "exit"
    )


def _calls(script: Script) -> collections.Counter[str]:
    return collections.Counter(
        dotted(node) or callee(node) for node in _own_nodes(script) if isinstance(node, ast.Call)
    )
