"""Edits within the branches of `If`, the bodies of `Loop` and `Scan`, and local functions."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from strategies.core.onnx_text import Subgraph
from strategies.core.script import Patch, Script
from strategies.core.strategy import Edit, Edits, independent
from strategies.core.syntax import assigned_name, callee, changed, elements, find, keyword, value_of
from strategies.graph import onnx_form


def nodes(body: ast.FunctionDef) -> list[tuple[ast.Assign, ast.Call]]:
    statements = [each for each in body.body if isinstance(each, ast.Assign)]
    return [(each, each.value) for each in statements if isinstance(each.value, ast.Call)]


def results(body: ast.FunctionDef) -> list[ast.expr]:
    returned = value_of(body.body[-1])
    return elements(returned) if returned else []


def bodies_of(call: ast.Call) -> list[ast.FunctionDef]:
    return [each.value.function for each in call.keywords if isinstance(each.value, Subgraph)]


def label(statement: ast.Assign) -> str:
    return f"{ast.unparse(statement.targets[0])} = {callee(statement.value)}"


def identity(operand: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name("op", ast.Load()), "Identity", ast.Load()), [operand], [])


def _bodies(script: Script) -> Iterator[ast.FunctionDef]:
    for function in script.all(ast.FunctionDef):
        if isinstance(script.parent(function), Subgraph) or onnx_form.is_local_function(script, function):
            yield function


def _is_returned(script: Script, body: ast.FunctionDef, target: ast.expr) -> bool:
    return any(use in results(body) for use in script.names.uses_of(target))


def cut(script: Script) -> Edits:
    """What a node of a subgraph computes becomes an input of the model."""
    graph = next(onnx_form.graphs(script), None)
    if graph is None:
        return Edits((), lambda _: {})
    statements = [
        statement
        for subgraph in find(graph.function, Subgraph)
        for statement, _ in reversed(nodes(subgraph.function))
        if graph.value(assigned_name(statement)).is_tensor
        and not _is_returned(script, subgraph.function, statement.targets[0])
    ]

    def combine(chosen: Sequence[int]) -> Patch:
        gone = [statements[index] for index in chosen]
        within = {name for statement in gone for name in find(statement, ast.Name)}
        patch: dict[Any, Any] = dict.fromkeys(gone)
        plan = graph.unchanged()
        inputs = dict(plan.inputs)
        for statement in gone:
            name = assigned_name(statement)
            if within.issuperset(script.names.uses_of(statement.targets[0])):
                continue
            if onnx_form.is_index(graph.value(name)):
                patch[statement] = onnx_form.constant(name, graph.value(name))
            else:
                inputs[name] = graph.value(name)
        return {**graph.write(replace(plan, inputs=inputs)), **patch}

    return Edits(list(map(label, statements)), combine)


@independent
def bypass(script: Script) -> Iterator[Edit]:
    """Use an operand in place of a node's result. A body may only return its own values, so some need a copy."""
    for body in _bodies(script):
        own = {assigned_name(statement) for statement, _ in nodes(body)}
        for statement, call in reversed(nodes(body)):
            target = statement.targets[0]
            for operand in call.args[:2]:
                if not isinstance(operand, ast.Name) or not isinstance(target, ast.Name):
                    continue
                name = f"{label(statement)} -> {operand.id}"
                if operand.id in own or not _is_returned(script, body, target):
                    yield Edit(name, {statement: None, **dict.fromkeys(script.names.uses_of(target), operand)})
                elif callee(call) != "Identity":
                    yield Edit(name, {statement: changed(statement, value=identity(operand))})


def _without_result(body: ast.FunctionDef, index: int) -> list[ast.AST]:
    return [results(body)[index], *elements(body.returns)[index : index + 1]] if body.returns else []


def _states(call: ast.Call) -> int:
    """How many values a `Loop` or a `Scan` carries from one iteration to the next."""
    if callee(call) == "Loop":
        return len(call.args) - 2
    scanned = keyword(call, "num_scan_inputs")
    return len(call.args) - int(ast.literal_eval(scanned.value)) if scanned else 0


def controls(script: Script) -> Iterator[tuple[ast.Assign, ast.Call, int]]:
    """Each `If`, `Loop` and `Scan`, with the number of values that it carries."""
    for statement in script.all(ast.Assign):
        call = statement.value
        if isinstance(call, ast.Call) and callee(call) in ("If", "Loop", "Scan") and bodies_of(call):
            yield statement, call, _states(call)


@independent
def drop_results(script: Script) -> Iterator[Edit]:
    """Drop a result that nothing uses, from a node and from its bodies. A carried value keeps its first value."""
    for statement, call, states in controls(script):
        targets = elements(statement.targets[0])
        is_loop = callee(call) == "Loop"  # its body also takes the iteration and a condition, and returns a condition
        for index, target in enumerate(targets):
            if len(targets) == 1 or script.names.uses_of(target):
                continue
            patch: dict[Any, Any] = {target: None}
            for body in bodies_of(call):
                patch |= dict.fromkeys(_without_result(body, index + is_loop))
                if index < states:
                    parameter, first = body.args.args[index + 2 * is_loop], call.args[index + 2 * is_loop]
                    patch |= {use: changed(first) for use in script.names.uses_of(parameter) if use not in patch}
                    patch |= {parameter: None, first: None}
            yield Edit(f"{ast.unparse(target)} of {callee(call)}", patch)
