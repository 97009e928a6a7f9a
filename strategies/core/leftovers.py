"""Remove what an edit has just made unused, which saves a candidate for each leftover.

What was unused before stays: a dead binding or a bare import may be the trigger.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator

from strategies.core.names import Names
from strategies.core.script import patched
from strategies.core.syntax import applies_pass, dotted, find, is_graph_function, is_ir_function, walk

_ROUNDS = 8  # each is a pass over the whole tree; longer chains are left to the strategies
_HARMLESS = re.compile(
    r"((torch|np|numpy|nn|F|math|os\.path|Ts?|R|te|topi|helper)\.|(TypeVar|Target|len|range|dict|list|tuple)$)"
)


def without_leftovers(tree: ast.Module, before: Names) -> ast.Module:
    for _ in range(_ROUNDS):
        unused = dict.fromkeys(_newly_unused(tree, before, Names(tree)))
        if not unused:
            break
        tree = patched(tree, unused)
    return tree


def _newly_unused(tree: ast.Module, before: Names, now: Names) -> Iterator[ast.AST]:
    def lost(node: ast.AST) -> bool:
        variable = now.variable.get(node)
        return variable is not None and bool(before.uses.get(variable)) and not now.uses.get(variable)

    def lost_attribute(name: str) -> bool:
        return before.attributes[name] > 0 and not now.attributes[name] and name not in ("forward", "main")

    nodes = [node for node in walk(tree) if isinstance(node, ast.stmt)]

    @functools.cache
    def bindings() -> set[ast.AST]:
        return {each for node in nodes if is_graph_function(node) or is_ir_function(node) for each in walk(node)}

    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            gone = [alias for alias in node.names if lost(alias)]
            if len(gone) == len(node.names):
                yield node
            else:
                yield from gone
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and lost(node):
            yield node
        elif isinstance(node, ast.ClassDef):
            methods = [each for each in node.body if isinstance(each, ast.FunctionDef) and not _is_entry(each)]
            yield from (each for each in methods if lost_attribute(each.name) or _only_calls_super(each))
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            names = [name for name in getattr(target, "elts", [target]) if isinstance(name, ast.Name)]
            if isinstance(target, ast.Attribute) and dotted(target.value) == "self":
                if lost_attribute(target.attr):
                    yield node
                continue
            is_unused = any(map(lost, names)) and not any(map(now.uses_of, names))
            if is_unused and (_is_harmless(node.value) or node in bindings()):
                yield node


def _is_entry(function: ast.FunctionDef) -> bool:
    """TVM compiles a public function whether or not anything calls it."""
    return is_ir_function(function) and "private" not in ast.unparse(function.decorator_list[0])


def _only_calls_super(function: ast.FunctionDef) -> bool:
    bare = function.name == "__init__" and len(function.args.args) == len(function.body) == 1
    return bare and ast.unparse(function.body[0]) == "super().__init__()"


def _is_harmless(value: ast.expr) -> bool:
    calls = find(value, ast.Call)
    return not any(map(applies_pass, calls)) and all(_HARMLESS.match(dotted(call)) for call in calls)
