"""How a model is spelt: `torch.nn` layers and `torch.*` calls where they reproduce, aten calls only where needed."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, remove, replace
from strategies.core.syntax import (
    argument,
    assigned_name,
    assignment,
    callee,
    changed,
    describe,
    dotted,
    elements,
    expression,
    keyword,
    value_of,
)
from strategies.graph import torch_form

_ATEN = re.compile(r"torch\.ops\.aten\.(\w+)\.\w+")
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "matmul": "@", "pow": "**"}
_HOMES = ("torch", "torch.nn.functional")
# Layers that take the arguments of the function of the same name, after its input.
_LAYERS = {
    name.lower(): name
    for name in (
        *("ReLU", "ReLU6", "LeakyReLU", "ELU", "CELU", "SELU", "GELU", "SiLU", "Mish", "Sigmoid", "Tanh", "GLU"),
        *("Hardtanh", "Hardswish", "Hardsigmoid", "Softplus", "Softmax", "LogSoftmax", "Threshold", "PixelShuffle"),
        *(f"{adaptive}{kind}Pool{n}d" for adaptive in ("", "Adaptive") for kind in ("Avg", "Max") for n in (1, 2, 3)),
    )
}


def _index(indices: ast.expr) -> str:
    return ", ".join(":" if describe(each) == "None" else ast.unparse(each) for each in elements(indices))


def _spellings(name: str, call: ast.Call) -> Iterator[ast.expr]:
    given = [f"({ast.unparse(each)})" for each in call.args]
    if len(given) == 2 and not call.keywords:
        if name in _INFIX:
            yield expression(f"{given[0]} {_INFIX[name]} {given[1]}")
        if name == "index":
            yield expression(f"{given[0]}[{_index(call.args[1])}]")
        if name == "sym_size":
            yield expression(f"{given[0]}.size{given[1]}")
    if name in ("slice", "select") and given:
        yield from _subscript(name, call)
    for plain in dict.fromkeys((name.rstrip("_"), name)):
        yield from (changed(call, func=expression(f"{home}.{plain}")) for home in _HOMES)
        if given:
            yield changed(call, func=ast.Attribute(call.args[0], plain, ast.Load()), args=call.args[1:])


def _subscript(name: str, call: ast.Call) -> Iterator[ast.expr]:
    fields = ("dim", "start", "end", "step") if name == "slice" else ("dim", "index")
    dim, *bounds = (
        describe(found) if (found := argument(call, at, field)) else "" for at, field in enumerate(fields, 1)
    )
    if (dim or "0").isdigit():
        index = ":".join("" if bound in ("None", str(2**63 - 1)) else bound for bound in bounds)
        yield expression(f"({ast.unparse(call.args[0])})[{':, ' * int(dim or 0)}{index}]")


@independent
def respell(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        if not (match := _ATEN.fullmatch(dotted(call))):
            continue
        name, site = match[1], script.parent(call)
        if name == "index_put_" and isinstance(site, ast.Assign) and len(call.args) == 3 and not call.keywords:
            target = expression(f"{ast.unparse(call.args[0])}[{_index(call.args[1])}]")
            uses = dict.fromkeys(script.names.uses_of(site.targets[0]), call.args[0])
            yield Edit(describe(call), {site: assignment(target, call.args[2]), **uses})
        yield from (replace(call, spelling) for spelling in _spellings(name, call))


@independent
def use_layer(script: Script) -> Iterator[Edit]:
    """A module that makes one call becomes the layer that makes it."""
    for graph in torch_form.graphs(script):
        call = value_of(graph.returned)
        if len(graph.function.body) > 1 or len(graph.parameters) != 1 or not isinstance(call, ast.Call):
            continue
        owner, rest = script.parent(graph.function), call.args[dotted(call).startswith("torch.") :]
        name, shape = callee(call).replace("_", ""), graph.value(next(iter(graph.parameters))).shape or ()
        if dotted(call).startswith("self."):
            made = [each.value for each in script.all(ast.Assign) if dotted(each.targets[0]) == dotted(call)]
        elif name in _LAYERS:
            made = [changed(call, func=expression(f"torch.nn.{_LAYERS[name]}"), args=rest)]
        elif name == "groupnorm" and len(rest) == 1 and len(shape) > 1:
            made = [expression(f"torch.nn.GroupNorm({describe(rest[0])}, {shape[1]}, affine=False)")]
        else:
            continue
        instances = [script.parent(use) for use in script.names.uses_of(owner)]
        if made:
            yield Edit(name, {owner: None, **dict.fromkeys(instances, made[0])})
        if made and callee(graph.export) == "from_fx":  # fx traces into a layer that is the whole model
            held = ast.Call(expression("torch.nn.Sequential"), made[:1], [])
            yield Edit(f"{name} in a Sequential", {owner: None, **dict.fromkeys(instances, held)})


@independent
def drop_layers(script: Script) -> Iterator[Edit]:
    """For a model that could not be flattened: drop layers of a `Sequential`, and steps such as `x = f(x)`."""
    for call in reversed(script.all(ast.Call)):
        if dotted(call).endswith(("nn.Sequential", "nn.ModuleList")):
            yield from map(remove, reversed([each for given in call.args for each in elements(given)]))
    for step in reversed(script.all(ast.Assign)):
        if script.in_graph(step) and assigned_name(step) and len(script.names.definitions_of(step.targets[0])) > 1:
            yield remove(step)


@independent
def drop_dynamic_shapes(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        if option := keyword(call, "dynamic_shapes"):
            yield Edit("dynamic_shapes", {option: None})
