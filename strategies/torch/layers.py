"""A torch model as layers: use one, drop one, or drop its dynamic shapes."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, remove
from strategies.core.syntax import (
    assigned_name,
    callee,
    changed,
    describe,
    dotted,
    elements,
    expression,
    keyword,
    value_of,
)
from strategies.core.tags import respelt
from strategies.graph import torch_form

# Layers that take the arguments of the function of the same name, after its input.
_LAYERS = {
    name.lower(): name
    for name in (
        *("ReLU", "ReLU6", "LeakyReLU", "ELU", "CELU", "SELU", "GELU", "SiLU", "Mish", "Sigmoid", "Tanh", "GLU"),
        *("Hardtanh", "Hardswish", "Hardsigmoid", "Softplus", "Softmax", "LogSoftmax", "Threshold", "PixelShuffle"),
        *("LogSigmoid", "Unfold", "Fold"),
        *(f"{adaptive}{kind}Pool{n}d" for adaptive in ("", "Adaptive") for kind in ("Avg", "Max") for n in (1, 2, 3)),
    )
}


@independent
def use_layer(script: Script) -> Iterator[Edit]:
    """A module that makes one call becomes the layer that makes it."""
    for graph in torch_form.graphs(script):
        call = value_of(graph.returned)
        if len(graph.function.body) > 1 or len(graph.parameters) != 1 or not isinstance(call, ast.Call):
            continue
        owner = script.parent(graph.function)
        rest = call.args[1:] if dotted(call).startswith("torch.") else call.args
        (parameter,), inputs = graph.parameters, {}
        name, shape = callee(call).replace("_", ""), graph.value(parameter).shape or ()
        if dotted(call).startswith("self."):
            made = [each.value for each in script.all(ast.Assign) if dotted(each.targets[0]) == dotted(call)]
        elif name in _LAYERS:
            made = [changed(call, func=expression(f"torch.nn.{_LAYERS[name]}"), args=rest)]
        elif name == "interpolate":
            made = [changed(call, func=expression("torch.nn.Upsample"), args=rest)]
        elif name == "groupnorm" and len(rest) == 1 and len(shape) > 1:
            channels = 2 if set(shape) == {1} else shape[1]  # the layer refuses a group of one value
            made = [expression(f"torch.nn.GroupNorm({describe(rest[0])}, {channels}, affine=False)")]
            wider = replace(graph.value(parameter), shape=(shape[0], channels, *shape[2:]))
            inputs = graph.write(replace(graph.unchanged(), inputs={parameter: wider})) if wider.shape != shape else {}
        else:
            continue
        made = [respelt(call, each) for each in made]
        instances = [script.parent(use) for use in script.names.uses_of(owner)]
        if made:
            yield Edit(name, {**inputs, owner: None, **dict.fromkeys(instances, made[0])})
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
