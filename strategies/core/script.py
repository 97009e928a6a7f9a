"""A script, and patches to it. Trees are never changed in place, so one parse serves every candidate."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from strategies.core import embedded
from strategies.core.facts import Facts
from strategies.core.names import Names
from strategies.core.syntax import Node, changed, is_graph_function, is_prim_func, string, walk

# Each node gives way to another, to several (in a list), or to nothing. What replaces it is patched in turn.
Patch = Mapping[Any, ast.AST | Sequence[ast.AST] | None]


class Script:
    def __init__(self, text: str, facts: Facts | None = None) -> None:
        self.text = text
        self.facts = facts or Facts()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # invalid escapes in the user's strings
            tree = ast.parse(text)
        strings = ((node, string(node)) for node in ast.walk(tree) if isinstance(node, ast.Constant))
        opened = {node: inner for node, content in strings if content and (inner := embedded.opened(content))}
        self.tree: ast.Module = patched(tree, opened) if opened else tree

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(walk(self.tree))

    @cached_property
    def names(self) -> Names:
        return Names(self.tree)

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents.get(node, self.tree)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node is not self.tree:
            yield (node := self.parent(node))

    @cached_property
    def _editable(self) -> list[ast.AST]:
        frozen: set[ast.AST] = set()
        for node in self.nodes:
            if self.facts.fragile and is_prim_func(node):
                frozen.update(list(walk(node))[1:])
            elif self.facts.frozen and isinstance(node, ast.stmt) and ast.unparse(node) in self.facts.frozen:
                frozen.update(walk(node))
        return [node for node in self.nodes if node not in frozen]

    def all(self, kind: type[Node]) -> list[Node]:
        """The nodes of one kind that a strategy may edit, in source order."""
        return [node for node in self._editable if isinstance(node, kind)]

    def in_graph(self, node: ast.AST) -> bool:
        return any(map(is_graph_function, self.ancestors(node)))

    def in_tir(self, node: ast.AST) -> bool:
        return any(map(is_prim_func, self.ancestors(node)))

    def in_onnx(self, node: ast.AST) -> bool:
        return any(isinstance(each, embedded.OnnxText) for each in self.ancestors(node))

    def resolved(self, node: ast.expr) -> ast.expr:
        """What a name stands for, where it is assigned once; otherwise the node itself."""
        definitions = self.names.definitions_of(node) if isinstance(node, ast.Name) else []
        if len(definitions) == 1 and isinstance(definitions[0], ast.Assign):
            return definitions[0].value if isinstance(definitions[0].targets[0], ast.Name) else node
        return node


def patched(tree: Node, patch: Patch) -> Node:
    (result,) = _patched(tree, dict(patch))
    assert isinstance(result, type(tree))
    return result


def _patched(node: Any, patch: dict[Any, Any]) -> list[Any]:
    if not isinstance(node, ast.AST):
        return [node]
    if node in patch:
        replacement = patch.pop(node)  # it may contain the node itself
        nodes = [replacement] if isinstance(replacement, ast.AST) else replacement or []
        result = [new for each in nodes for new in _patched(each, patch)]
        patch[node] = replacement
        return result
    fields: dict[str, Any] = {}
    for name, old in ast.iter_fields(node):
        if isinstance(old, list):
            new = [result for item in old for result in _patched(item, patch)]
            if new != old:
                fields[name] = new or ([ast.Pass()] if name == "body" and isinstance(node, ast.stmt) else [])
        elif isinstance(old, ast.AST) and old._fields and (new := _patched(old, patch)) != [old]:
            fields[name] = new[0] if new else None
    return [changed(node, **{**fields, **_partners(node, patch)}) if fields else node]


def _partners(node: ast.AST, patch: dict[Any, Any]) -> dict[str, Any]:
    """A dictionary's key goes when its value does, and a default when its parameter does."""

    def kept(items: Sequence[Any], owners: Sequence[ast.AST]) -> list[Any]:
        pairs = zip(items, owners[len(owners) - len(items) :])
        return [_patched(item, patch)[0] for item, owner in pairs if patch.get(owner, owner)]

    if isinstance(node, ast.Dict):
        return {"keys": kept(node.keys, node.values)}
    if isinstance(node, ast.arguments):
        defaults = kept(node.defaults, [*node.posonlyargs, *node.args])
        return {"defaults": defaults, "kw_defaults": kept(node.kw_defaults, node.kwonlyargs)}
    return {}


def source(tree: ast.Module) -> str:
    """Raises ValueError where embedded text can no longer be written."""
    strings = {node: ast.Name(node.literal()) for node in ast.walk(tree) if isinstance(node, embedded.Embedded)}
    return ast.unparse(patched(tree, strings) if strings else tree) + "\n"
