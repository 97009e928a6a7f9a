"""Read the types that a function declares for its inputs."""

from __future__ import annotations

from typing import Any

from .. import versions
from ..shared import values
from . import tvmscript


def of_function(module: Any, name: str) -> list[values.Value]:
    """Return the type of each parameter. One that is no tensor of a known rank has no shape."""
    functions = {each.name_hint: function for each, function in tvmscript.as_module(module).functions.items()}
    function = functions.get(name) or next(iter(functions.values()))
    if type(function).__name__ == "PrimFunc":
        buffers = (versions.parameter_buffer(function, each) for each in function.params)
        return [
            values.Value() if each is None else tensor_type(each.shape, versions.dtype_of(each)) for each in buffers
        ]
    types = map(versions.type_of, function.params)
    return [tensor_type(each.shape.values, each.dtype) if _has_sizes(each) else values.Value() for each in types]


def _has_sizes(kind: Any) -> bool:
    return hasattr(getattr(kind, "shape", None), "values")


def tensor_type(shape: Any, dtype: Any) -> values.Value:
    sizes = (getattr(size, "value", size) for size in shape)  # TIR's integers
    dtype_name = versions.dtype_name(dtype).removeprefix("torch.")
    return values.Value(tuple(size if isinstance(size, int) else str(size) for size in sizes), dtype_name)


def is_dynamic(size: values.Size) -> bool:
    return not isinstance(size, int) or size < 0
