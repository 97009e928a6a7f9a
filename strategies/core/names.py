"""Which definition each name refers to, so that much can be rejected or removed without running anything."""

from __future__ import annotations

import ast
import builtins
import collections
from dataclasses import dataclass, field

from strategies.core.syntax import children, dotted

Variable = tuple[str, str]  # the path of its scope, and its name

# The fork server has these loaded, but in a fresh process they exist only after an import of their own.
_SUBMODULES = ("tvm.testing", "tvm.topi", "tvm.dlight", "tvm.relax.frontend", "onnx.reference")
_SUBMODULE_NAMES = {module.rpartition(".")[2] for module in _SUBMODULES}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MODULE_ATTRIBUTES = {"__file__", "__name__"}


@dataclass
class _Scope:
    path: str
    outer: _Scope | None
    is_class: bool = False
    bound: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)  # global and nonlocal


class Names:
    """The variables of one tree: where each is defined and read, by Python's rules of scope, and what is unbound."""

    def __init__(self, tree: ast.Module) -> None:
        self.definitions: dict[Variable, list[ast.AST]] = collections.defaultdict(list)
        self.uses: dict[Variable, list[ast.Name]] = collections.defaultdict(list)
        self.attributes: collections.Counter[str] = collections.Counter()  # attribute names read, and strings
        self.unbound: set[str] = set()
        self.variable: dict[ast.AST, Variable] = {}  # of each name, parameter, definition and imported name
        self._reads: list[tuple[ast.Name, _Scope, bool]] = []
        self._imported: set[str] = set()
        self._needed: set[str] = set()
        self._loops = 0
        self._visit_all(tree.body, _Scope("", None), tree)
        for name, scope, bound_already in self._reads:
            self._resolve(name, scope, bound_already)
        self.unbound |= {m for m in self._needed if not any(f"{i}.".startswith(f"{m}.") for i in self._imported)}

    def definitions_of(self, node: ast.AST) -> list[ast.AST]:
        return self.definitions.get(self.variable.get(node, ("", "")), [])

    def uses_of(self, node: ast.AST) -> list[ast.Name]:
        return self.uses.get(self.variable.get(node, ("", "")), [])

    def _bind(self, name: str, node: ast.AST, scope: _Scope, by: ast.AST) -> None:
        while name in scope.shared and scope.outer:
            scope = scope.outer
        scope.bound.add(name)
        self.variable[node] = (scope.path, name)
        self.definitions[scope.path, name].append(by)

    def _resolve(self, name: ast.Name, scope: _Scope, bound_already: bool) -> None:
        holder: _Scope | None = scope
        while holder and (name.id not in holder.bound or (holder.is_class and holder is not scope)):
            holder = holder.outer
        if holder:
            self.variable[name] = (holder.path, name.id)
            self.uses[holder.path, name.id].append(name)
        undefined = holder is None or (holder is scope and not bound_already and not scope.is_class)
        if undefined and not hasattr(builtins, name.id) and name.id not in _MODULE_ATTRIBUTES:
            self.unbound.add(name.id)

    def _visit_all(self, nodes: object, scope: _Scope, by: ast.AST) -> None:
        for node in nodes if isinstance(nodes, list) else [nodes]:
            if isinstance(node, ast.AST):
                self._visit(node, scope, node if isinstance(node, ast.stmt) else by)

    def _visit(self, node: ast.AST, scope: _Scope, by: ast.AST) -> None:
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                self._bind(node.id, node, scope, by)
            if not isinstance(node.ctx, ast.Store) or isinstance(by, ast.AugAssign):
                self._reads.append((node, scope, node.id in scope.bound or self._loops > 0))
        elif isinstance(node, ast.Constant):
            if isinstance(node.value, str):
                self.attributes[node.value] += 1
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
            self._definition(node, scope)
        elif isinstance(node, _COMPREHENSIONS):
            inner = _Scope(f"{scope.path}.<{len(self._reads)}>", scope)
            self._visit_all(node.generators, inner, node)
            self._visit_all([child for _, child in ast.iter_fields(node)], inner, node)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._import(node, scope)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            scope.shared.update(node.names)
        else:
            self._other(node, scope, by)

    def _other(self, node: ast.AST, scope: _Scope, by: ast.AST) -> None:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            self.attributes[node.attr] += 1
            if node.attr in _SUBMODULE_NAMES and dotted(node) in _SUBMODULES:
                self._needed.add(dotted(node))
        if isinstance(node, ast.ExceptHandler) and node.name:
            self._bind(node.name, node, scope, node)
        fields = children(node)
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            fields.reverse()  # the value is computed before the name is bound
        outer_loops = self._loops
        if isinstance(node, ast.For | ast.While):
            self._loops += 1
        self._visit_all(fields, scope, by)
        self._loops = outer_loops

    def _import(self, node: ast.Import | ast.ImportFrom, scope: _Scope) -> None:
        for alias in node.names:
            self._imported.add(f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name)
            self._bind(alias.asname or alias.name.partition(".")[0], alias, scope, alias)

    def _definition(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef, scope: _Scope
    ) -> None:
        name = getattr(node, "name", f"<{len(self._reads)}>")
        inner = _Scope(f"{scope.path}.{name}", scope, isinstance(node, ast.ClassDef))
        for part in ("decorator_list", "bases", "keywords", "returns"):
            self._visit_all(getattr(node, part, None), scope, node)
        if not isinstance(node, ast.ClassDef):
            given = node.args
            self._visit_all([*given.defaults, *given.kw_defaults], scope, node)
            for parameter in filter(
                None, (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
            ):
                self._visit_all(parameter.annotation, scope, node)
                self._bind(parameter.arg, parameter, inner, parameter)
        if not isinstance(node, ast.Lambda):
            self._bind(name, node, scope, node)
        self._visit_all(node.body, inner, node)
