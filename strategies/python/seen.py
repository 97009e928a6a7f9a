"""Replace an expression with the value that it was seen to have, so that config classes and helpers go."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterator
from typing import Any

from strategies.core import spellings
from strategies.core.checks import is_check
from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import callee, dotted, expression, find, is_prim_func, reads, value_of, walk, writes

_COMPUTED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.IfExp, ast.JoinedStr, ast.Compare)
_COMPREHENSIONS = (ast.ListComp, ast.DictComp)


@independent
def use_values(script: Script) -> Iterator[Edit]:
    """One edit for all the expressions that start from one name, since its definition goes only with the last."""
    if not script.facts.seen:
        return
    outcomes, methods = _outcomes(script), _method_values(script)
    patches: dict[str, dict[Any, Any]] = collections.defaultdict(dict)
    covered: set[ast.AST] = set()
    for node in script.all(ast.expr):
        if node in covered or not _is_replaceable(script, node):
            continue
        literal = script.facts.seen.get(ast.unparse(node)) or _from_method(node, methods)
        names = [name.id for name in reads(node)] if literal else []
        if literal and names and outcomes.isdisjoint(names):
            covered.update(walk(node))
            patches[names[0]][node] = expression(literal)
    for name, patch in patches.items():
        yield Edit(name, patch)


def _is_replaceable(script: Script, node: ast.expr) -> bool:
    user = script.parent(node)
    if not isinstance(node, (*_COMPUTED, *_COMPREHENSIONS)) or isinstance(user, ast.Expr | ast.FormattedValue):
        return False
    if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return False
    if isinstance(node, ast.Name) and isinstance(script.resolved(node), ast.Constant | ast.List | ast.Dict):
        return False  # inlining does that, after the literal has shrunk in its one place
    is_receiver = isinstance(user, ast.Attribute | ast.Subscript) and user.value is node
    is_called = isinstance(user, ast.Call) and user.func is node
    return not is_receiver and not is_called and not any(_is_ir_variable(script, name) for name in reads(node))


def _is_ir_variable(script: Script, name: ast.Name) -> bool:
    """A Python variable of the same name may have been seen elsewhere."""
    return any(script.in_tir(each) or script.in_graph(each) for each in script.names.definitions_of(name)[:1])


def _method_values(script: Script) -> dict[str, str]:
    """What each method or property of one statement returned. A parser calls these where the hook cannot look."""
    values = {}
    for function in script.all(ast.FunctionDef):
        result = value_of(function.body[-1]) if isinstance(function.body[-1], ast.Return) else None
        is_getter = len(function.args.args) == 1 and isinstance(script.parent(function), ast.ClassDef)
        if result and is_getter and not is_prim_func(function):
            is_literal = isinstance(result, ast.Constant)
            values[function.name] = (
                ast.unparse(result) if is_literal else script.facts.seen.get(ast.unparse(result), "")
            )
    return values


def _from_method(node: ast.expr, methods: dict[str, str]) -> str:
    getter = node.func if isinstance(node, ast.Call) and not node.args else node
    return methods.get(getter.attr, "") if isinstance(getter, ast.Attribute) else ""


def _outcomes(script: Script) -> set[str]:
    """Where the script judges what TVM did: the names that may hold any of that.

    With a literal in place of one, the script would fail whatever TVM does.
    """
    if not any(is_check(node) or isinstance(node, ast.Raise) or callee(node).endswith("exit") for node in script.nodes):
        return set()
    tainted = set(spellings.ROOTS)
    for node in script.nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            ours = [each for each in node.names if (getattr(node, "module", "") or each.name).split(".")[0] in tainted]
            tainted.update(each.asname or each.name for each in ours)
    flows = list(_flows(script))
    while reached := {name for sources, sinks in flows if sources & tainted for name in sinks - tainted}:
        tainted |= reached
    return tainted


def _flows(script: Script) -> Iterator[tuple[set[str], set[str]]]:
    """Names that are read, and the names whose values may depend on them."""
    parameters = {each.name: find(each.args, ast.arg) for each in script.nodes if isinstance(each, ast.FunctionDef)}
    for node in script.nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield _names(node), {node.name}
        elif isinstance(node, ast.Assign):
            yield _names(node.value), _names(*node.targets)
        elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
            yield _names(node.value), _names(node.target)
        elif isinstance(node, ast.For | ast.comprehension):
            yield _names(node.iter), _names(node.target)
        elif isinstance(node, ast.withitem) and node.optional_vars:
            yield _names(node.context_expr), _names(node.optional_vars)
        elif isinstance(node, ast.If | ast.While | ast.Try):
            yield _names(getattr(node, "test", node)), set(writes(node))
        elif isinstance(node, ast.Call):
            sinks = {each.arg for each in parameters.get(callee(node), [])}
            if isinstance(script.parent(node), ast.Expr):  # it is called for what it does to its receiver or arguments
                sinks |= {dotted(each).partition(".")[0] for each in (node.func, *node.args)}
            yield _names(node), sinks


def _names(*nodes: ast.AST) -> set[str]:
    return {name.id for node in nodes for name in find(node, ast.Name)}
