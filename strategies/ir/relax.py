"""What Relax has besides its dataflow graph: blocks, annotations, tuples and types."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, replace
from strategies.core.syntax import (
    argument,
    assigned_name,
    assignment,
    callee,
    describe,
    dotted,
    expression,
    integer,
    is_relax_function,
    value_of,
)
from strategies.graph.relax_form import callers, is_dataflow
from strategies.graph.tensors import runs_of


def _functions(script: Script) -> list[ast.FunctionDef]:
    return list(filter(is_relax_function, script.all(ast.FunctionDef)))


@independent
def unwrap_dataflow(script: Script) -> Iterator[Edit]:
    for function in _functions(script):
        for block in function.body:
            if isinstance(block, ast.With) and is_dataflow(block):
                yield Edit(function.name, {block: [each for each in block.body if callee(value_of(each)) != "output"]})


@independent
def drop_annotations(script: Script) -> Iterator[Edit]:
    """TVM infers these. Without them it parses twice as fast, and shapes are free to shrink."""
    for function in _functions(script):
        annotated = [each for each in ast.walk(function) if isinstance(each, ast.AnnAssign)]
        if annotated:
            yield Edit(function.name, {each: assignment(each.target, each.value) for each in annotated if each.value})
        if function.returns:
            yield Edit(f"{function.name} returns", {function.returns: None})


@independent
def unpack_tuples(script: Script) -> Iterator[Edit]:
    """`t[0]` becomes `a` after `t = (a, b)`, and a returned `t` becomes `(a, b)`."""
    for name in script.all(ast.Name):
        fields, user = script.resolved(name), script.parent(name)
        if isinstance(fields, ast.Tuple) and isinstance(name.ctx, ast.Load) and script.in_graph(name):
            index = integer(user.slice) if isinstance(user, ast.Subscript) else None
            if index is not None and index < len(fields.elts):
                yield replace(user, fields.elts[index])
            elif isinstance(user, ast.Return):
                yield replace(name, fields)


@independent
def return_one(script: Script) -> Iterator[Edit]:
    """A function whose users all take the same field of the tuple that it returns, returns that field."""
    for function in _functions(script):
        result = value_of(function.body[-1])
        fields = script.resolved(result) if result else None
        calls = [*callers(script, function), *(run for run, _ in runs_of(script, function.name))]
        users = [user for call in calls for user in _users(script, call)]
        indices = {integer(user.slice) if isinstance(user, ast.Subscript) else None for user in users} or {0}
        index = indices.pop()
        if result and isinstance(fields, ast.Tuple) and not indices and index is not None and index < len(fields.elts):
            patch: dict[Any, Any] = {user: user.value for user in users if isinstance(user, ast.Subscript)}
            if function.returns:
                patch[function.returns] = None
            yield Edit(function.name, {**patch, result: fields.elts[index]})


def _users(script: Script, call: ast.Call) -> list[ast.AST]:
    site = script.parent(call)
    if isinstance(site, ast.Assign) and assigned_name(site):
        return [script.parent(use) for use in script.names.uses_of(site.targets[0])]
    return [] if isinstance(site, ast.Expr) else [site]


@independent
def erase_types(script: Script) -> Iterator[Edit]:
    """A parameter loses its shape or dtype, which can make a whole earlier pass unnecessary."""
    if script.facts.compares:  # the function has to build and run, and then it needs both
        return
    for function in _functions(script):
        for parameter in function.args.args:
            kind = parameter.annotation
            if not isinstance(kind, ast.Call) or dotted(kind) != "R.Tensor":
                continue
            shape, dtype = argument(kind, 0, "shape"), argument(kind, 1, "dtype")
            vaguer = ["", *([f"dtype={describe(dtype)}", describe(shape)] if shape and dtype else [])]
            for text in vaguer:
                yield Edit(f"{parameter.arg}: {text}", {kind: expression(f"R.Tensor({text})")})
