"""A script, and patches to it. Trees are never changed in place, so one parse serves every candidate."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from strategies.core import embedded
from strategies.core.checks import is_check, tolerances
from strategies.core.facts import Facts
from strategies.core.names import Names
from strategies.core.syntax import (
    Node,
    assigned_name,
    callee,
    changed,
    children,
    is_graph_function,
    is_prim_func,
    string,
    walk,
)
from strategies.core.tags import Tags, attach
from strategies.shared import family

# Each node gives way to another, to several (in a list), or to nothing. What replaces it is patched in turn.
Patch = Mapping[Any, ast.AST | Sequence[ast.AST] | None]


class Script:
    """A candidate: its text, its tree, and what running it showed.

    The text and the tree never change, so all that is derived from them is computed once. Strings that hold
    TVMScript or ONNX text are part of the tree. A node is *protected* where an edit to it would change what the
    script asks of TVM, or could imitate the failure; `all` leaves those out.
    """

    def __init__(self, text: str, facts: Facts | None = None, tags: Tags = ()) -> None:
        self.text, self.tags = text, tags
        self._facts = facts or Facts()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # invalid escapes in the user's strings
            tree = ast.parse(text)
        nodes = list(walk(tree))
        opened = {node: inner for node in nodes if (content := string(node)) and (inner := embedded.opened(content))}
        self.tree: ast.Module = patched(tree, opened) if opened else tree
        self.nodes = list(walk(self.tree)) if opened else nodes
        if tags:
            attach(self.tree, tags)
        self._by_kind: dict[type, list[Any]] = {}

    @property
    def facts(self) -> Facts:
        return self._facts

    @facts.setter
    def facts(self, facts: Facts) -> None:
        """A candidate gets its facts after it has run, and they decide what is protected."""
        self._facts, self._by_kind = facts, {}
        vars(self).pop("frozen", None)

    @cached_property
    def names(self) -> Names:
        return Names(self.tree)

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in self.nodes for child in children(node)}

    @cached_property
    def member(self) -> family.Member:
        """The member of TVM's family that the script imports."""
        plain = [alias.name for node in self.nodes if isinstance(node, ast.Import) for alias in node.names]
        homes = [node.module or "" for node in self.nodes if isinstance(node, ast.ImportFrom)]
        return family.in_use([*plain, *homes]) or family.TVM

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents.get(node, self.tree)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node is not self.tree:
            yield (node := self.parent(node))

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.ancestors(node)) if isinstance(each, ast.stmt))

    @cached_property
    def frozen(self) -> frozenset[ast.AST]:
        """The nodes that no edit at all may touch."""
        frozen: set[ast.AST] = set()
        for node in self.nodes:
            if self.facts.fragile and is_prim_func(node):
                frozen.update(list(walk(node))[1:])
            elif self.facts.frozen and isinstance(node, ast.stmt) and ast.unparse(node) in self.facts.frozen:
                frozen.update(walk(node))
        return frozenset(frozen)

    @cached_property
    def checked(self) -> frozenset[ast.AST]:
        """The insides of checks, and their tolerances. Only the inlining of a variable may touch these."""
        checked: set[ast.AST] = set()
        for check in self.nodes:
            if is_check(check) and not self.in_tir(check):
                inside = list(walk(check))
                checked.update(inside[1:] if isinstance(check, ast.Assert) else inside)
                limits = (self.resolved(limit) for node in inside for limit in tolerances(node))
                checked.update(node for limit in limits if not _computes(limit) for node in walk(limit))
        return frozenset(checked)

    def allows(self, patch: Patch) -> bool:
        return self.frozen.isdisjoint(patch) and self.checked.isdisjoint(patch)

    def all(self, kind: type[Node]) -> list[Node]:
        """The nodes of one kind that a strategy may edit, in source order."""
        if kind not in self._by_kind:
            nodes = (node for node in self.nodes if isinstance(node, kind))
            self._by_kind[kind] = [node for node in nodes if node not in self.frozen and node not in self.checked]
        return list(self._by_kind[kind])

    @cached_property
    def _calls(self) -> dict[str, list[ast.Call]]:
        calls: dict[str, list[ast.Call]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Call):
                calls.setdefault(callee(node), []).append(node)
        return calls

    def calls(self, name: str) -> list[ast.Call]:
        """Every call whose callee ends in this name, protected or not. "" gives those of an item or a result."""
        return self._calls.get(name, [])

    def in_graph(self, node: ast.AST) -> bool:
        return any(map(is_graph_function, self.ancestors(node)))

    def in_tir(self, node: ast.AST) -> bool:
        return any(map(is_prim_func, self.ancestors(node)))

    def in_onnx(self, node: ast.AST) -> bool:
        return any(isinstance(each, embedded.OnnxText) for each in self.ancestors(node))

    def latest(self, node: ast.expr) -> ast.expr:
        """As `resolved`, but of a name that is assigned several times, the last value before this use."""
        definitions = self.names.definitions_of(node) if isinstance(node, ast.Name) else []
        earlier = [each for each in definitions if getattr(each, "end_lineno", 0) < getattr(node, "lineno", 0)]
        if len(definitions) > 1 and earlier and isinstance(earlier[-1], ast.Assign) and assigned_name(earlier[-1]):
            return earlier[-1].value
        return self.resolved(node)

    def resolved(self, node: ast.expr) -> ast.expr:
        """What a name stands for, where it is assigned once; otherwise the node itself."""
        definitions = self.names.definitions_of(node) if isinstance(node, ast.Name) else []
        if len(definitions) == 1 and isinstance(definitions[0], ast.Assign):
            return definitions[0].value if isinstance(definitions[0].targets[0], ast.Name) else node
        return node


def _computes(value: ast.expr) -> bool:
    return any(isinstance(node, ast.Call) for node in walk(value))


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
    if type(node) in (ast.Name, ast.Constant):
        return [node]
    fields: dict[str, Any] = {}
    for name in node._fields:
        old = getattr(node, name, None)
        if isinstance(old, list):
            new = [result for item in old for result in _patched(item, patch)]
            if new != old:
                is_empty_block = not new and name == "body" and isinstance(node, ast.stmt | ast.ExceptHandler)
                fields[name] = [ast.Pass()] if is_empty_block else new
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
    strings = {node: ast.Name(node.literal()) for node in walk(tree) if isinstance(node, embedded.Embedded)}
    return ast.unparse(patched(tree, strings) if strings else tree) + "\n"
