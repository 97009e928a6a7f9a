"""Tags: which operator of the first script each operator of a later one is.

A tag is set on the node of an operator's expression, and every copy of that node has it. An edit that respells an
operator hands the tag on with `respelt`. A candidate is parsed afresh, so its tags travel by position.
"""

from __future__ import annotations

import ast

from strategies.core.syntax import Node, changed, walk

Tags = tuple[tuple[int, str], ...]  # a position among a tree's operations, and the tag there
_OPERATIONS = (ast.Call, ast.BinOp, ast.Subscript, ast.Attribute, ast.Compare)


def _operations(tree: ast.AST) -> list[ast.AST]:
    return [node for node in walk(tree) if isinstance(node, _OPERATIONS)]


def on(node: ast.AST | None) -> str:
    return str(getattr(node, "tag", ""))


def collect(tree: ast.AST) -> Tags:
    return tuple((index, on(node)) for index, node in enumerate(_operations(tree)) if on(node))


def at(tree: ast.AST, tagged: dict[ast.AST, str]) -> Tags:
    return tuple((index, tagged[node]) for index, node in enumerate(_operations(tree)) if node in tagged)


def attach(tree: ast.AST, tags: Tags) -> None:
    """To a tree that has just been parsed."""
    by_position = dict(tags)
    for index, node in enumerate(_operations(tree)):
        if index in by_position:
            vars(node)["tag"] = by_position[index]


def respelt(old: ast.AST, new: Node) -> Node:
    return changed(new, tag=on(old))
