"""The inputs that a model or a module declares."""

from __future__ import annotations

from typing import Any

from .. import versions
from ..shared import values
from . import onnx_running, tvmscript
from .onnx_model import OnnxModel
from .relax_model import RelaxModel
from .torch_model import ExportedModel
from .torch_source import placeholders


def inputs_of(model: Any, function: str) -> list[values.Value]:
    """Return the type of each input, without the weights of an imported model. A dynamic size is a string."""
    if isinstance(model, RelaxModel):
        return of_function(model.module, function)
    if isinstance(model, OnnxModel):
        return [model.stated_types[name] for name in onnx_running.input_names(model.proto)]
    if isinstance(model, ExportedModel):
        users = set(model.program.graph_signature.user_inputs)
        traced = (node.meta.get("val") for node in placeholders(model.program.graph_module) if node.name in users)
        return [_value(each.shape, each.dtype) for each in traced if hasattr(each, "shape")]
    return [_value(each.shape, each.dtype) for each in model.examples()]


def of_function(module: Any, name: str) -> list[values.Value]:
    """Return the type of each parameter. One that is no tensor of a known rank has no shape."""
    functions = {each.name_hint: function for each, function in tvmscript.as_module(module).functions.items()}
    function = functions.get(name) or next(iter(functions.values()))
    if type(function).__name__ == "PrimFunc":
        buffers = (versions.parameter_buffer(function, each) for each in function.params)
        return [values.Value() if each is None else _value(each.shape, versions.dtype_of(each)) for each in buffers]
    types = map(versions.type_of, function.params)
    return [_value(each.shape.values, each.dtype) if _has_sizes(each) else values.Value() for each in types]


def _has_sizes(kind: Any) -> bool:
    return hasattr(getattr(kind, "shape", None), "values")


def _value(shape: Any, dtype: Any) -> values.Value:
    sizes = (getattr(size, "value", size) for size in shape)  # TIR's integers
    dtype_name = versions.dtype_name(dtype).removeprefix("torch.")
    return values.Value(tuple(size if isinstance(size, int) else str(size) for size in sizes), dtype_name)


def is_dynamic(size: values.Size) -> bool:
    return not isinstance(size, int) or size < 0
