"""A function as a dataflow graph, and plans for changing it."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import networkx as nx

from strategies.core.script import Script
from strategies.core.syntax import (
    callee,
    changed,
    describe,
    dotted,
    elements,
    expression,
    reads,
    substitution,
    value_of,
    writes,
)
from strategies.graph.tensors import Arguments, Fill, Library, tensor_source
from strategies.shared.values import Size, Value


@dataclass(frozen=True, eq=False)
class Node:
    """One step of a graph, with the variables that it defines and those of the graph that it reads."""

    syntax: ast.AST  # a statement, or an expression that the function returns
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]

    @property
    def operator(self) -> str:
        value = value_of(self.syntax) or self.syntax
        name = dotted(value) if isinstance(value, ast.Call) else ""
        if name.startswith("torch.ops."):
            name = ".".join(name.split(".")[:4])  # without the overload
        return name or callee(value) or describe(self.syntax if not self.outputs else value)

    @property
    def label(self) -> str:
        return f"{', '.join(self.outputs)} = {self.operator}" if self.outputs else self.operator

    @property
    def mutates(self) -> bool:
        """In-place writes matter although nothing uses their result."""
        return not self.outputs or any(part.endswith("_") for part in self.operator.split("."))


@dataclass(frozen=True)
class Plan:
    """What a graph is to become."""

    nodes: Collection[Node]
    inputs: Mapping[str, Value | None]  # None keeps an existing input as it is
    outputs: Collection[str]
    aliases: Mapping[str, str] = field(default_factory=dict)  # use the second value wherever the first was used
    fill: Fill = "real"


class Graph(ABC):
    """A function of one script whose body assigns each name once, seen as nodes between inputs and outputs.

    Each *form* (Relax, a torch `forward`, ONNX text) is a subclass, which knows how inputs are declared and fed.
    A graph never changes: an edit makes a `Plan`, and `write` turns that into a patch of the whole script.
    """

    library: Library = "np"

    def __init__(self, script: Script, function: ast.FunctionDef, parameters: list[ast.arg], key: str) -> None:
        self.script, self.function = script, function
        self.parameters = {parameter.arg: parameter for parameter in parameters}
        self.values: dict[str, Value] = dict(script.facts.values.get(key, {}))
        self.callers: list[ast.Call] = []  # a function that others call cannot gain inputs or change its outputs
        self.arguments: Arguments | None = None
        self.nodes: list[Node] = []
        self.outputs: list[str] = []
        self.producers: dict[str, Node] = {}
        self.returned = function.body[-1]

    def feed(self, arguments: Arguments | None) -> None:
        """Note where the script passes this graph its inputs, and what they held."""
        self.arguments = arguments
        if not arguments:
            return
        for name, given in zip(self.parameters, self.script.facts.arguments):
            if name in self.values:
                self.values[name] = replace(self.values[name], data=given.data)

    def read(self, statements: Iterable[ast.stmt]) -> bool:
        """False unless the body assigns each name once and ends in its only return."""
        result = self.returned.value if isinstance(self.returned, ast.Return) else None
        if result is None or not all(self._add(each, self.defined_by(each)) for each in statements):
            return False
        for element in elements(result):
            if isinstance(element, ast.Name):
                self.outputs.append(element.id)
            else:
                taken = (*self.producers, *self.parameters)
                self.outputs.append(next(f"out{n}" for n in range(len(taken) + 1) if f"out{n}" not in taken))
                self._add(element, [self.outputs[-1]])
        return True

    def defined_by(self, statement: ast.stmt) -> list[str]:
        if isinstance(statement, ast.FunctionDef):
            return [statement.name]
        if isinstance(statement, ast.If):
            return self.defined_by(statement.body[-1])
        return writes(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else []

    def _add(self, syntax: ast.AST, outputs: list[str]) -> bool:
        if any(name in self.producers or name in self.parameters for name in outputs):
            return False
        used = (name.id for name in reads(syntax) if name.id in self.producers or name.id in self.parameters)
        self.nodes.append(Node(syntax, tuple(outputs), tuple(dict.fromkeys(used))))
        self.producers.update(dict.fromkeys(outputs, self.nodes[-1]))
        return True

    @cached_property
    def flow(self) -> nx.DiGraph[Node]:
        flow: nx.DiGraph[Node] = nx.DiGraph()
        flow.add_nodes_from(self.nodes)
        flow.add_edges_from(
            (self.producers[n], node) for node in self.nodes for n in node.inputs if n in self.producers
        )
        return flow

    def value(self, name: str) -> Value:
        """Its type in this script, with the real content where that still fits."""
        value, real = self.values.get(name, Value()), self.script.facts.stored.get(name)
        if (
            real
            and name not in self.parameters
            and value.shape is not None
            and (real.shape, real.dtype) == (self.sizes(value), value.dtype)
        ):
            return replace(value, stored=real.stored, data=real.data)
        return value

    @cached_property
    def _symbols(self) -> dict[Size, Size]:
        typed = zip((self.values.get(name, Value()) for name in self.parameters), self.script.facts.arguments)
        return {symbol: size for kind, given in typed for symbol, size in zip(kind.shape or (), given.shape or ())}

    def sizes(self, value: Value) -> tuple[int, ...]:
        """Symbolic dimensions take the size that they had when the script ran."""
        return tuple(size if isinstance(size, int) else int(self._symbols.get(size, 2)) for size in value.shape or ())

    def unchanged(self) -> Plan:
        return Plan(self.nodes, dict.fromkeys(self.parameters), self.outputs)

    def can_be_input(self, name: str) -> bool:
        return self.value(name).is_tensor

    def write(self, plan: Plan) -> dict[Any, Any]:
        kept = set(plan.nodes)
        patch: dict[Any, Any] = {n.syntax: None for n in self.nodes if n not in kept and isinstance(n.syntax, ast.stmt)}
        aliases: dict[str, ast.expr] = {old: ast.Name(new, ast.Load()) for old, new in plan.aliases.items()}
        patch.update(substitution((node.syntax for node in kept), aliases))
        inline = {node.outputs[0]: node.syntax for node in kept if isinstance(node.syntax, ast.expr)}
        results = [inline.get(name) or expression(name) for name in plan.outputs]
        several = ast.Tuple(results, ast.Load())
        patch[self.returned] = changed(self.returned, value=results[0] if len(results) == 1 else several)
        parameters = [
            self.parameters[name] if value is None else self.parameter(name, value)
            for name, value in plan.inputs.items()
        ]
        others = [each for each in self.function.args.args if each.arg not in self.parameters]
        patch[self.function.args] = changed(self.function.args, args=[*others, *parameters], defaults=[])
        if self.arguments:
            patch.update(self.arguments.patch(self.script, plan.inputs, lambda value: self._tensor(value, plan.fill)))
        self.finish(plan, patch)
        return patch

    def _tensor(self, value: Value, fill: Fill) -> str:
        return tensor_source(value, self.sizes(value), self.library, fill, self.script.facts.executes)

    @abstractmethod
    def parameter(self, name: str, value: Value) -> ast.arg: ...

    @abstractmethod
    def finish(self, plan: Plan, patch: dict[Any, Any]) -> None:
        """Add to `patch` all else that follows the plan: the arguments of calls, declared types and so on."""
