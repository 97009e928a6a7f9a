"""The `forward` method of the module that a script exports or traces, as a graph."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script
from strategies.core.syntax import argument, callee, changed, dotted, expression, integer, is_forward, keyword
from strategies.graph.dataflow import Graph, Plan
from strategies.graph.tensors import Arguments, Library
from strategies.shared.values import Value

AUTO = "torch.export.Dim.AUTO"


def graphs(script: Script) -> Iterator[TorchForm]:
    for call in script.all(ast.Call):
        if (callee(call) not in ("export", "from_fx") and dotted(call) != "torch.compile") or not call.args:
            continue
        owner = model_class(script, call.args[0])
        if owner is None:
            continue
        for function in filter(is_forward, owner.body):
            assert isinstance(function, ast.FunctionDef)
            graph = TorchForm(script, function, owner.name, call)
            if graph.arguments and graph.read(function.body[:-1]):
                yield graph
                return


def model_class(script: Script, model: ast.expr) -> ast.ClassDef | None:
    model = script.resolved(model)
    while isinstance(model, ast.Call):
        if isinstance(model.func, ast.Name) and callee(model) != "symbolic_trace":
            found = script.names.definitions_of(model.func)
            return found[0] if found and isinstance(found[0], ast.ClassDef) else None
        traced = callee(model) == "symbolic_trace" and model.args
        model = script.resolved(model.args[0] if traced else getattr(model.func, "value", ast.Constant(None)))
    return None


def _examples(script: Script, export: ast.Call) -> ast.expr | None:
    if dotted(export) != "torch.compile":
        return argument(export, 1, "args")
    call = script.parent(export)
    given = call.args if isinstance(call, ast.Call) and call.func is export else []
    return given[0].value if len(given) == 1 and isinstance(given[0], ast.Starred) else None


class TorchForm(Graph):
    """The inputs of `forward`, the example arguments and `dynamic_shapes` change together."""

    library: Library = "torch"

    def __init__(self, script: Script, function: ast.FunctionDef, owner: str, export: ast.Call) -> None:
        super().__init__(script, function, function.args.args[1:], owner)
        self.export = export
        self.feed(Arguments.find(script, _examples(script, export), list(self.parameters)))

    def can_be_input(self, name: str) -> bool:
        node = self.producers.get(name)
        return super().can_be_input(name) and not (node and dotted(node.syntax) == "torch.tensor")

    def parameter(self, name: str, value: Value) -> ast.arg:
        return ast.arg(name)

    def finish(self, plan: Plan, patch: dict[Any, Any]) -> None:
        option = keyword(self.export, "dynamic_shapes")
        specs = Arguments.find(self.script, option.value if option else None, list(self.parameters))
        if option is None or specs is None:
            return
        items = [self._dynamic(specs, name, value) for name, value in plan.inputs.items()]
        static = all(isinstance(item, ast.Constant) for item in items)
        patch[option] = None if static else changed(option, value=ast.Tuple(items, ast.Load()))

    def _dynamic(self, specs: Arguments, name: str, value: Value | None) -> ast.expr:
        old = specs.items.get(name)
        if old is not None and (value is None or value.dynamic == self.value(name).dynamic):
            return old
        assert value is not None
        sizes = self.sizes(value)
        return expression(dynamic_axes({axis: self._dim(specs, sizes[axis]) for axis in value.dynamic}))

    def _dim(self, specs: Arguments, size: int) -> str:
        """An axis as long as a dynamic one of the inputs is most likely that one, and keeps its name and range."""
        found = set()
        for name, spec in specs.items.items():
            sizes = dict(enumerate(self.sizes(self.value(name))))
            if isinstance(spec, ast.Dict):
                axes = zip(spec.keys, spec.values)
                found |= {ast.unparse(dim) for axis, dim in axes if axis and sizes.get(integer(axis) or 0) == size}
        return found.pop() if len(found) == 1 else AUTO


def dynamic_axes(dims: dict[int, str]) -> str:
    return "{" + ", ".join(f"{axis}: {dim}" for axis, dim in dims.items()) + "}" if dims else "None"
