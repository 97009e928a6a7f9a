"""Write a recorded PyTorch or ONNX graph as a model, with the call that imports it."""

from __future__ import annotations

import math
from dataclasses import replace

from strategies.core.onnx_text import type_text
from strategies.flatten.origin import Origin, Usage
from strategies.flatten.record import Step
from strategies.graph.onnx_form import data_text
from strategies.graph.tensors import Library, tensor_source
from strategies.graph.torch_form import dynamic_axes
from strategies.shared.graphs import OnnxGraph, TorchGraph
from strategies.shared.values import Value

# These change how the compiled function is called, which the flattened script decides for itself.
_CALLING_OPTIONS = ("keep_params_as_input", "keep_params_in_input", "unwrap_unit_return_tuple")
_SMALL = 4  # elements of a floating-point initializer that stays one: scales, bounds and the like


def _options(step: Step, usage: Usage) -> str:
    dropped = _CALLING_OPTIONS if usage.function else ()
    return "".join(f", {name}={text}" for name, text in step.options.items() if name not in dropped and text != "False")


def _tensor(name: str, value: Value, usage: Usage, library: Library) -> str:
    value = usage.stored.get(name, value)
    sizes = [size if isinstance(size, int) else 2 for size in value.shape or ()]
    return tensor_source(value, sizes, library, "real", bool(usage.function))


def torch_origin(step: Step, graph: TorchGraph, usage: Usage) -> Origin:
    inputs = [each for each in graph.inputs if not (usage.faithful and each.weight)]
    weights = [each for each in graph.inputs if usage.faithful and each.weight]
    members = [f"self.{name} = {made}" for name, made in graph.layers.items()]
    for weight in weights:
        made = _tensor(
            "", replace(weight.value, data=None) if "float" in weight.value.dtype else weight.value, usage, "torch"
        )
        holder = "Parameter" if "float" in weight.value.dtype else "Buffer"
        members.append(f"self.{weight.name} = torch.nn.{holder}({made})")
    outputs = graph.outputs if usage.output is None else graph.outputs[usage.output : usage.output + 1]
    body = [*(f"{each.name} = self.{each.name}" for each in weights), *graph.lines, f"return {', '.join(outputs)}"]
    lines = ["class Model(torch.nn.Module):"]
    if members:
        lines += ["    def __init__(self):", *(f"        {line}" for line in ["super().__init__()", *members])]
    lines.append(f"    def forward({', '.join(['self', *(each.name for each in inputs)])}):")
    lines += [f"        {line}" for line in body]
    lines.append(f"args = ({''.join(_tensor(each.name, each.value, usage, 'torch') + ', ' for each in inputs)})")
    model = "Model().eval()" if graph.layers else "Model()"
    if usage.output is not None:
        lines.append(f"model = {model}")
        model = "model"
    if usage.function and (graph.layers or "torch.randn(" in "".join(lines)):
        lines.insert(0, "torch.manual_seed(0)")
    if step.function == "from_fx":
        program = f"torch.fx.symbolic_trace({model}), [(x.shape, x.dtype) for x in args]"
    else:
        dims = [
            {a: dim if usage.faithful else "torch.export.Dim.AUTO" for a, dim in each.dims.items()} for each in inputs
        ]
        dynamic = f", dynamic_shapes=({''.join(dynamic_axes(each) + ', ' for each in dims)})" if any(dims) else ""
        program = f"torch.export.export({model}, args{dynamic})"
    return Origin(
        imports=["import torch", f"from tvm.relax.frontend.torch import {step.function}"],
        lines=[*lines, f"mod = {step.function}({program}{_options(step, usage)})"],
        module="mod",
        result="" if step.function == "from_fx" else "[0]",
        reference=f"model(*args){'.detach()' if members else ''}.numpy()",
    )


def onnx_origin(step: Step, graph: OnnxGraph, usage: Usage) -> Origin:
    def stays(value: Value) -> bool:
        small = math.prod(map(int, value.shape or ())) <= _SMALL and value.dtype != "float16"
        return value.data is not None and (usage.faithful or small or "float" not in value.dtype)

    constants = {name: value for name, value in graph.constants.items() if stays(value)}
    inputs = {**graph.inputs, **{name: value for name, value in graph.constants.items() if name not in constants}}
    outputs = list(graph.outputs.items())
    outputs = outputs if usage.output is None else outputs[usage.output : usage.output + 1]
    declared = ", ".join(f"{type_text(value.dtype, value.shape or ())} {name}" for name, value in inputs.items())
    results = ", ".join(f"{type_text(value.dtype, ['?'] * len(value.shape or ()))} {name}" for name, value in outputs)
    table = ", ".join(
        f"{type_text(v.dtype, v.shape or ())} {name} = {{{data_text(v)}}}" for name, v in constants.items()
    )
    text = f"{graph.header}\ng ({declared}) => ({results})" + (f"\n<{table}>" if table else "")
    text += " {\n" + "".join(f"    {node}\n" for node in graph.nodes) + "}"
    lines = [f"model = onnx.parser.parse_model({text!r})"]
    given = {**inputs, **dict(zip(graph.inputs, usage.arguments))}
    feeds = {name: _tensor(name, value, usage, "np") for name, value in given.items()}
    imports, reference = ["import onnx", "from tvm.relax.frontend.onnx import from_onnx"], ""
    if usage.output is not None:
        lines.append("feeds = {" + ", ".join(f"{name!r}: {made}" for name, made in feeds.items()) + "}")
        imports.append("import onnxruntime" if step.onnxruntime else "from onnx.reference import ReferenceEvaluator")
        reference = (
            "onnxruntime.InferenceSession(model.SerializeToString())"
            if step.onnxruntime
            else "ReferenceEvaluator(model)"
        )
    elif usage.function:
        lines.append(f"args = [{', '.join(feeds.values())}]")
    return Origin(
        imports=imports,
        lines=[*lines, f"mod = from_onnx(model{_options(step, usage)})"],
        module="mod",
        inputs="args" if usage.output is None else "feeds.values()",
        reference=f"{reference}.run(None, feeds)[0]",
    )
