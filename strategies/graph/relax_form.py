"""Relax functions in TVMScript, as graphs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core import spellings
from strategies.core.script import Script
from strategies.core.syntax import (
    callee,
    changed,
    dotted,
    expression,
    find,
    integer,
    is_relax_function,
    reads,
    string,
    value_of,
)
from strategies.graph.dataflow import Graph, Plan
from strategies.graph.tensors import Arguments
from strategies.shared.values import Value


def graphs(script: Script) -> Iterator[Graph]:
    for function in filter(is_relax_function, script.all(ast.FunctionDef)):
        graph = RelaxForm(script, function)
        if graph.read(bindings(function.body[:-1])):
            yield graph


def is_dataflow(node: ast.AST) -> bool:
    return isinstance(node, ast.With) and callee(node.items[0].context_expr) == "dataflow"


def bindings(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that compute something, those in dataflow blocks included."""
    for statement in body:
        if isinstance(statement, ast.With) and is_dataflow(statement):
            yield from bindings(statement.body)
        elif not is_declaration(statement):
            yield statement


def is_declaration(statement: ast.stmt) -> bool:
    value = value_of(statement)
    if isinstance(statement, ast.Assign) and dotted(statement.targets[0]) == "cls":
        return True
    symbol = isinstance(value, ast.Call) and dotted(value).startswith("T.") and not value.args
    return symbol or callee(value) in ("func_attr", "output") or isinstance(statement, ast.Pass)


def callers(script: Script, function: ast.FunctionDef) -> list[ast.Call]:
    return [call for call in script.calls(function.name) if _calls_own(script, call)]


def _calls_own(script: Script, call: ast.Call) -> bool:
    return dotted(call).partition(".")[0] not in spellings.DIALECTS and any(
        map(is_relax_function, script.ancestors(call))
    )


def annotation(value: Value) -> str:
    return value.text if value.shape is None else f"R.Tensor({value.shape!r}, {value.dtype!r})"


class RelaxForm(Graph):
    def __init__(self, script: Script, function: ast.FunctionDef) -> None:
        super().__init__(script, function, function.args.args, function.name)
        self.callers = callers(script, function)
        self.feed(Arguments.of_run(script, function.name, list(self.parameters)))

    def can_be_input(self, name: str) -> bool:
        text = self.value(name).text
        return super().can_be_input(name) or (not self.arguments and text.startswith("R.") and "Callable" not in text)

    def parameter(self, name: str, value: Value) -> ast.arg:
        return ast.arg(name, expression(annotation(value)))

    def finish(self, plan: Plan, patch: dict[Any, Any]) -> None:
        if self.function.returns:
            patch[self.function.returns] = None
        stays = [name in plan.inputs for name in self.parameters]
        for call in self.callers:
            patch.update({given: None for given, kept in zip(call.args, stays) if not kept})
        for attributes in find(self.function, ast.Dict):
            for key, count in zip(attributes.keys, attributes.values):
                if string(key) == "num_input" and integer(count):  # the parameters after these are weights
                    patch[count] = ast.Constant(sum(stays[: integer(count)]))
        for block in filter(is_dataflow, self.function.body):
            self._declare_outputs(block, plan, patch)

    def _declare_outputs(self, block: Any, plan: Plan, patch: dict[Any, Any]) -> None:
        inside = set(block.body)
        defined = [name for node in plan.nodes if node.syntax in inside for name in node.outputs]
        outside = (name.id for node in plan.nodes if node.syntax not in inside for name in reads(node.syntax))
        used = {*plan.outputs, *(plan.aliases.get(name, name) for name in outside)}
        call = value_of(block.body[-1])
        if not defined:
            patch[block] = None
        elif isinstance(call, ast.Call) and callee(call) == "output":
            patch[call] = changed(call, args=[expression(name) for name in defined if name in used])
