"""Write values as Python source, and describe tensors as plain data."""

from __future__ import annotations

import keyword
import math
import numbers
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .. import state
from ..shared import values

_MOST_ELEMENTS = 4096  # a larger tensor is no longer a literal that anyone would paste
_MOST_INDICES = 64


class UnwritableError(Exception):
    """No short source text evaluates to this value."""


class Source(str):
    """Text that is source code already."""


def literal(value: Any) -> str:
    if isinstance(value, Source):
        return str(value)
    if isinstance(value, str):
        return repr(str(value))
    if value is None or isinstance(value, bool):
        return repr(value)
    if value is Ellipsis:
        return "..."
    if isinstance(value, numbers.Integral):
        return repr(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, tuple):
        return "(" + "".join(f"{literal(item)}, " for item in value) + ")"
    if isinstance(value, slice):
        return f"slice({literal(value.start)}, {literal(value.stop)}, {literal(value.step)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (Sequence, set)):
        return "[" + ", ".join(map(literal, value)) + "]"
    return _library_literal(value)


def _library_literal(value: Any) -> str:
    kind, module = type(value).__name__, type(value).__module__
    if module == "torch" and kind in ("dtype", "layout", "memory_format"):
        return str(value)
    if module == "torch" and kind == "device":
        return repr(str(value))
    if kind == "Target":
        return f"tvm.target.Target({target_literal(value)})"
    if kind in ("IntImm", "FloatImm"):
        return literal(value.value)
    if ".dlight." in module and not vars(value):
        return f"{'.'.join(module.split('.')[:-1])}.{kind}()"
    raise UnwritableError(f"a value of type {kind} cannot be written as source")


def target_literal(target: Any) -> str:
    """The shortest description that every release accepts: only what differs from the kind's defaults."""
    if isinstance(target, (str, dict)):
        return literal(target)

    def settings(of: Any) -> dict[str, Any]:
        given, default = dict(of.export()), dict(type(of)(of.kind.name).export())
        given = {str(k): v for k, v in given.items() if k == "kind" or str(v) != str(default.get(k))}
        return {**given, "host": settings(of.host)} if of.host is not None else given

    described = settings(target)
    return literal(described if len(described) > 1 else described["kind"])


def call_arguments(args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    return ", ".join([*map(literal, args), *(f"{name}={literal(value)}" for name, value in kwargs.items())])


class Identifiers:
    """Distinct identifiers for a model's names, which may hold any character."""

    _TAKEN = ("torch", "tvm", "np", "onnx", "self", "op", "model", "args", "float", "slice", "inf", "nan")

    def __init__(self, *taken: str) -> None:
        self._given: dict[Any, str] = {}
        self._used = {*self._TAKEN, *taken}

    def __call__(self, key: Any, hint: str) -> str:
        if key not in self._given:
            stem = re.sub(r"[^A-Za-z0-9]+", "_", hint).strip("_")[-40:].lstrip("_")
            name = stem = stem if stem[:1].isalpha() else f"v{stem}"
            suffix = 0
            while name in self._used or keyword.iskeyword(name):
                suffix += 1
                name = f"{stem}_{suffix}"
            self._given[key] = name
            self._used.add(name)
        return self._given[key]


def as_array(tensor: Any) -> Any:
    """A numpy array of a torch, TVM or numpy tensor."""
    numpy = sys.modules["numpy"]
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        tensor = tensor.float() if re.search("bfloat16|float8", str(tensor.dtype)) else tensor
        tensor = tensor.to_dense() if "sparse" in str(tensor.layout) else tensor
    return numpy.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)


def is_readable(tensor: Any) -> bool:
    """A meta tensor has no contents, and CUDA cannot be used in a fork of the process that started it."""
    if getattr(tensor, "is_cuda", False):
        return not sys.modules["torch"].cuda._is_in_bad_fork()
    return not getattr(tensor, "is_meta", False)


def describe(tensor: Any, store_as: str = "", with_data: bool = False) -> values.Value:
    """Small integer tensors always carry their data: they are indices."""
    shape, dtype = tuple(int(size) for size in tensor.shape), str(tensor.dtype).removeprefix("torch.")
    # NumPy saves the narrow types of ml_dtypes as raw bytes, and strings as a pickle.
    storable = hasattr(tensor, "detach") or (getattr(tensor.dtype, "isbuiltin", 1) == 1 and dtype != "object")
    wanted = with_data or state.watch().with_data or bool(store_as and not storable)
    limit = _MOST_ELEMENTS if wanted else _MOST_INDICES if re.match("u?int|bool", dtype) else 1
    data, stored = None, ""
    if math.prod(shape) <= limit and re.match("b?float|u?int|bool", dtype) and is_readable(tensor):
        flat = as_array(tensor).ravel()
        data = tuple(float(str(item)) for item in flat) if "float" in dtype else tuple(flat.tolist())
    if store_as and storable and state.watch().store and is_readable(tensor):
        stored = _store(tensor, os.path.join(state.watch().store, store_as))
    return values.Value(shape, dtype, data=data, stored=stored)


def _store(tensor: Any, stem: str) -> str:
    if hasattr(tensor, "detach"):
        sys.modules["torch"].save(tensor.detach().clone(), stem + ".pt")
        return stem + ".pt"
    sys.modules["numpy"].save(stem + ".npy", as_array(tensor))
    return stem + ".npy"


def leaves(result: Any) -> list[Any]:
    """The tensors and numbers in a nested result. A shape is one tensor, as it is to ONNX."""
    if type(result).__name__ in ("Shape", "ShapeTuple"):
        return [sys.modules["numpy"].array(list(result), "int64")]
    if hasattr(result, "dtype") or not hasattr(result, "__len__") or isinstance(result, str):
        return [result]
    return [leaf for item in (result.values() if isinstance(result, dict) else result) for leaf in leaves(item)]
