"""Write a recorded PyTorch or ONNX graph as a model, with the call that imports it."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from strategies.flatten.origin import CannotFlattenError, Origin, Usage
from strategies.graph.onnx_form import rank_only
from strategies.graph.tensors import Library, tensor_source
from strategies.graph.torch_form import dynamic_axes
from strategies.onnx import constants
from strategies.onnx.printer import model_text
from strategies.shared.graphs import OnnxGraph, TorchGraph, TorchInput
from strategies.shared.record import Import
from strategies.shared.values import Value

# These change how the compiled function is called, which the flattened script decides for itself.
_CALLING_OPTIONS = ("keep_params_as_input", "keep_params_in_input", "unwrap_unit_return_tuple")
_MOST_WRITTEN = 64  # elements of a module's weight
_UNALIGNED = "def unaligned(x):\n    return torch.cat([x.new_zeros(1), x.flatten()])[1:].view_as(x)"


def _options(step: Import, usage: Usage) -> dict[str, str]:
    dropped = _CALLING_OPTIONS if usage.function else ()
    return {name: text for name, text in step.options.items() if name not in dropped}


def _import(step: Import, model: str, usage: Usage) -> str:
    options = "".join(f", {name}={text}" for name, text in _options(step, usage).items())
    return f"mod = {step.function}({model}{options})"


def _tensor(name: str, value: Value, usage: Usage, library: Library) -> str:
    value = usage.stored.get(name, value)
    sizes = [size if isinstance(size, int) and size >= 0 else 2 for size in value.shape or ()]
    return tensor_source(value, sizes, library, "real", bool(usage.function))


def _member(weight: TorchInput, usage: Usage) -> str:
    """The search cannot replace a file that a weight is loaded from, so a large one gets new contents."""
    value, sizes = weight.value, [int(size) for size in weight.value.shape or ()]
    if math.prod(sizes) > _MOST_WRITTEN and "float" in value.dtype:
        value = replace(value, data=None)
    is_statistic = weight.holder != "Parameter" and "float" in value.dtype and value.data is None
    made = tensor_source(value, sizes, "torch", "ones" if is_statistic else "real", bool(usage.function))
    if weight.is_unaligned:
        made = f"unaligned({made})"
    if weight.holder == "Parameter" and "float" not in value.dtype:
        made += ", requires_grad=False"
    return f"self.{weight.name} = " + (f"torch.nn.{weight.holder}({made})" if weight.holder else made)


def _module(graph: TorchGraph, inputs: list[TorchInput], weights: list[TorchInput], usage: Usage) -> list[str]:
    members = [f"self.{name} = {made}" for name, made in graph.layers.items()]
    members += [_member(weight, usage) for weight in weights]
    outputs = graph.outputs if usage.output is None else graph.outputs[usage.output : usage.output + 1]
    body = [*(f"{each.name} = self.{each.name}" for each in weights), *graph.lines, f"return {', '.join(outputs)}"]
    lines = [_UNALIGNED] if any(weight.is_unaligned for weight in weights) else []
    lines.append("class Model(torch.nn.Module):")
    if members:
        lines += ["    def __init__(self):", *(f"        {line}" for line in ["super().__init__()", *members])]
    lines.append(f"    def forward({', '.join(['self', *(each.name for each in inputs)])}):")
    return [*lines, *(f"        {line}" for line in body)]


def torch_origin(step: Import, graph: TorchGraph, usage: Usage) -> Origin:
    weights = [each for each in graph.inputs if usage.faithful and each.weight]
    inputs = [each for each in graph.inputs if not (usage.faithful and each.weight)]
    inputs = [each for each in inputs if each.value.is_tensor or not usage.function]
    lines = _module(graph, inputs, weights, usage)
    lines.append(f"args = ({''.join(_tensor(each.name, each.value, usage, 'torch') + ', ' for each in inputs)})")
    model = "Model().eval()" if graph.layers else "Model()"
    if usage.output is not None:
        lines.append(f"model = {model}")
        model = "model"
    if usage.function and (graph.layers or "torch.randn(" in "".join(lines)):
        lines.insert(0, "torch.manual_seed(0)")
    if graph.device:  # it also covers the tensors that the search writes later
        lines.insert(0, f"torch.set_default_device({graph.device!r})")
    detached = ".detach()" if weights or graph.layers else ""
    reference = f"model(*args){detached}{'.cpu()' if graph.device else ''}.numpy()"
    imports = ["import torch"]
    if any(re.search(r"\bmath\.", line) for line in graph.lines):
        imports.append("import math")
    if graph.is_recompiled:
        imports.append("from tvm.relax.frontend.torch import relax_dynamo")
        call = f"torch.compile({model}, backend=relax_dynamo(), dynamic=True)(*args)"
        return Origin(imports, lines, "", reference=reference, whole_run=call)
    if step.function == "from_fx":
        program = f"torch.fx.symbolic_trace({model}), [(x.shape, x.dtype) for x in args]"
    else:
        dims = "".join(f"{dynamic_axes(each.dims)}, " for each in inputs)
        dynamic = f", dynamic_shapes=({dims})" if any(each.dims for each in inputs) else ""
        program = f"torch.export.export({model}, args{dynamic})"
    return Origin(
        imports=[*imports, f"from tvm.relax.frontend.torch import {step.function}"],
        lines=[*lines, _import(step, program, usage)],
        module="mod",
        inputs="[x.cpu() for x in args]" if graph.device else "args",
        result="" if step.function == "from_fx" else "[0]",
        reference=reference,
    )


def _loosened(graph: OnnxGraph) -> OnnxGraph:
    """Without the types that inference finds again, which would stop shapes from shrinking."""
    if not graph.header:
        return replace(graph, outputs=tuple((name, Value()) for name, _ in graph.outputs))
    inputs = dict(graph.inputs)
    for name, value in inputs.items():
        if value.shape:  # older releases of ONNX cannot read a quoted dimension
            shape = (size if isinstance(size, int) or size.isidentifier() else "?" for size in value.shape)
            inputs[name] = replace(value, shape=tuple(shape))
    return replace(graph, inputs=inputs)


def _onnx_model(graph: OnnxGraph, usage: Usage, keeps_parameters: bool) -> OnnxGraph:
    outputs = graph.outputs if usage.output is None else graph.outputs[usage.output : usage.output + 1]
    graph = replace(graph, outputs=tuple((name, rank_only(value)) for name, value in outputs))
    if usage.faithful:
        return constants.as_inputs(constants.as_initializers(graph, constants.is_too_large), constants.is_too_large)
    # An importer that keeps parameters makes an input of each initializer, but not of a `Constant` node.
    graph = constants.as_initializers(graph, constants.is_weight if keeps_parameters else lambda _: True)
    return constants.in_every_graph(constants.as_inputs(graph, constants.is_weight), _loosened)


def _table(tensors: dict[str, str]) -> str:
    return "{" + ", ".join(f"{name!r}: {made}" for name, made in tensors.items()) + "}"


def onnx_origin(step: Import, graph: OnnxGraph, usage: Usage) -> Origin:
    if usage.function and (odd := [name for name, value in graph.inputs.items() if not value.is_tensor]):
        raise CannotFlattenError(f"the model is run, and its input {odd[0]} is not a tensor of known rank")
    keeps_parameters = _options(step, usage).get("keep_params_in_input") == "True"
    model = _onnx_model(graph, usage, keeps_parameters)
    lines = [f"model = onnx.parser.parse_model({model_text(model)!r})"]
    given = {**model.inputs, **dict(zip(graph.inputs, usage.arguments))}
    feeds = {name: _tensor(name, value, usage, "np") for name, value in given.items()}
    imports, reference = ["import onnx", "from tvm.relax.frontend.onnx import from_onnx"], ""
    weights = {name: made for name, made in feeds.items() if name not in graph.inputs}
    if usage.output is not None:
        lines.append(f"feeds = {_table(feeds)}")
        imports.append("import onnxruntime" if step.onnxruntime else "from onnx.reference import ReferenceEvaluator")
        reference = (
            "onnxruntime.InferenceSession(model.SerializeToString())"
            if step.onnxruntime
            else "ReferenceEvaluator(model)"
        )
    elif usage.function:
        lines.append(f"args = [{', '.join(feeds.values())}]")
    elif usage.faithful and weights and not keeps_parameters:  # an initializer makes a constant of its input
        lines.append(f"for name, weight in {_table(weights)}.items():")
        lines.append("    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))")
    return Origin(
        imports=imports,
        lines=[*lines, _import(step, "model", usage)],
        module="mod",
        inputs="args" if usage.output is None else "feeds.values()",
        reference=f"{reference}.run(None, feeds)[0]",
    )
