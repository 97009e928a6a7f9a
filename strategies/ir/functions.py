"""The functions of an IRModule: keep one, drop one, inline one."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

import networkx as nx

from strategies.core import spellings
from strategies.core.embedded import Embedded
from strategies.core.script import Script, patched
from strategies.core.strategy import Edit, independent, remove
from strategies.core.syntax import (
    assigned_name,
    assignment,
    callee,
    changed,
    dotted,
    elements,
    expression,
    find,
    has_decorator,
    is_ir_function,
    is_prim_func,
    is_relax_function,
    keyword,
    string,
    substitution,
    value_of,
    walk,
    writes,
)
from strategies.graph.relax_form import callers, is_dataflow, is_declaration


def modules(script: Script) -> Iterator[tuple[ast.ClassDef, nx.DiGraph[ast.FunctionDef]]]:
    """Each module, with its call graph."""
    for module in script.all(ast.ClassDef):
        if not has_decorator(module, "ir_module"):
            continue
        functions = {each.name: each for each in module.body if isinstance(each, ast.FunctionDef)}
        calls: nx.DiGraph[ast.FunctionDef] = nx.DiGraph()
        calls.add_nodes_from(functions.values())
        for function in functions.values():
            attributes = (node for node in find(function, ast.Attribute) if isinstance(node.value, ast.Name))
            named = (node.attr for node in attributes if dotted(node.value) not in spellings.DIALECTS)
            calls.add_edges_from((function, functions[name]) for name in named if name in functions)
        yield module, calls


def made_public(function: ast.FunctionDef) -> dict[Any, Any]:
    for call in function.decorator_list:
        if isinstance(call, ast.Call) and (flag := keyword(call, "private")):
            return {flag: None} if len(call.keywords) > 1 else {call: call.func}
    return {}


@independent
def keep_one(script: Script) -> Iterator[Edit]:
    """Keep one function, made public, with those that it calls; the smallest first."""
    for _, calls in modules(script):
        reached = {function: {function, *nx.descendants(calls, function)} for function in calls}
        for function in sorted(calls, key=lambda each: sum(len(list(walk(f))) for f in reached[each])):
            if len(reached[function]) < len(calls):
                others = {other: None for other in calls if other not in reached[function]}
                yield Edit(function.name, {**others, **made_public(function)})


@independent
def drop(script: Script) -> Iterator[Edit]:
    for _, calls in modules(script):
        yield from (remove(function) for function in calls if len(calls) > 1 and not calls.in_degree(function))


@independent
def inline(script: Script) -> Iterator[Edit]:
    """Put the body of a private or nested Relax function in place of its only call."""
    for function in filter(is_relax_function, script.all(ast.FunctionDef)):
        calls, result = callers(script, function), value_of(function.body[-1])
        site = script.parent(calls[0]) if len(calls) == 1 else None
        if site is None or result is None or not (assigned_name(site) or isinstance(site, ast.Return)):
            continue
        names: dict[str, ast.expr] = dict(zip((each.arg for each in function.args.args), calls[0].args))
        names |= {name: expression(f"{function.name}_{name}") for name in writes(function) if name != "cls"}
        renamed = {node: names[node.id] for node in find(function, ast.Name) if node.id in names}
        blocks = (each.body if isinstance(each, ast.With) and is_dataflow(each) else [each] for each in function.body)
        body = [
            patched(each, renamed) for block in blocks for each in block if not is_declaration(each) or writes(each)
        ]
        result = value_of(body.pop()) or result
        last = assignment(expression(name), result) if (name := assigned_name(site)) else ast.Return(result)
        yield Edit(function.name, {site: [*body, last], function: None})


@independent
def unwrap_module(script: Script) -> Iterator[Edit]:
    """A module of one PrimFunc becomes that function. So does one of Relax, where it is only printed."""
    for module, calls in modules(script):
        function = module.body[0]
        if len(module.body) > 1 or not is_ir_function(function) or isinstance(script.parent(module), Embedded):
            continue
        if is_relax_function(function) and not script.calls("script"):
            continue
        assert isinstance(function, ast.FunctionDef) and function in calls
        for text in (function.name, f"{script.member.core}.IRModule.from_expr({function.name})"):
            uses = dict.fromkeys(script.names.uses_of(module), expression(text))
            yield Edit(text, {module: function, **uses, **made_public(function)})


@independent
def drop_attributes(script: Script) -> Iterator[Edit]:
    for statement in script.all(ast.Expr):
        if callee(statement.value) in ("func_attr", "module_attrs", "module_global_infos"):
            yield remove(statement)


@independent
def fix_symbols(script: Script) -> Iterator[Edit]:
    """A declared symbolic dimension becomes a constant, in types and expressions alike."""
    declared = [each for each in script.all(ast.Assign) if _declares_symbol(each)]
    for name in dict.fromkeys(map(assigned_name, declared)):
        patch: dict[Any, Any] = {each: None for each in declared if assigned_name(each) == name}
        for function in filter(is_ir_function, script.all(ast.FunctionDef)):
            size = ast.Constant(_size_at_run(script, function, name))
            patch |= {node: size for node in walk(function) if _names_symbol(node, name)}
        yield Edit(f"dynamic dimension {name}", patch)


def _names_symbol(node: ast.AST, symbol: str) -> bool:
    return string(node) == symbol or (isinstance(node, ast.Name) and node.id == symbol)


def _size_at_run(script: Script, function: ast.FunctionDef, symbol: str) -> int:
    """What the symbol stood for when the function was called; a small size if it never was."""
    for parameter, value in zip(function.args.args, script.facts.arguments):
        shape = getattr(parameter.annotation, "args", [])
        for declared, size in zip(elements(shape[0]) if shape else (), value.shape or ()):
            if _names_symbol(declared, symbol) and isinstance(size, int):
                return size
    return 2


@independent
def pass_symbols(script: Script) -> Iterator[Edit]:
    """A dimension that only one PrimFunc has becomes a scalar parameter of it, and its buffers static."""
    functions = list(filter(is_ir_function, script.all(ast.FunctionDef)))
    if len(functions) != 1 or not is_prim_func(function := functions[0]) or script.facts.executes:
        return
    taken = {name.id for name in find(function, ast.Name)}
    new = next((name for name in "nmk" if name not in taken), None)
    for declared in script.all(ast.Assign):
        if new and callee(declared.value) in spellings.SYMBOLS:
            old = assigned_name(declared)
            parameters = changed(function.args, args=[*function.args.args, ast.arg(new, expression("T.int64"))])
            patch = substitution([function.args], {old: ast.Constant(1)})
            patch |= substitution(function.body, {old: expression(new)})
            yield Edit(old, {**patch, function.args: parameters})


def _declares_symbol(statement: ast.Assign) -> bool:
    call = statement.value
    return (
        isinstance(call, ast.Call)
        and assigned_name(statement) != ""
        and (callee(call) in spellings.SYMBOLS or (callee(call) in ("int32", "int64") and not call.args))
    )
