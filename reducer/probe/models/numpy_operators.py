"""Relax's operators in NumPy, for a fault that lies in TVM's own definition of one.

Only those are here whose meaning leaves no doubt. The others are built and run alone.
"""

from __future__ import annotations

import sys
from typing import Any

from .. import versions

_ARC = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
_FLOATING = {name: name for name in ("exp", "log", "sqrt", "floor", "ceil", "trunc", "divide", "power", *_ARC[:-1])}
_FLOATING |= {f"a{name}": f"arc{name}" for name in _ARC}
_ELEMENTWISE = {
    name: name
    for name in (
        *("abs", "negative", "sign", "square", "isnan", "isinf", "isfinite", "where", "add", "subtract", "multiply"),
        *("minimum", "maximum", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
        *(f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor", "not")),
    )
}
# For floats, NumPy takes the floor of the exact quotient and TVM that of the rounded one. Neither is wrong.
_INTEGER = {"floor_divide": "floor_divide", "floor_mod": "mod"}
_REDUCTIONS = {name: name for name in ("sum", "prod", "max", "min", "argmax", "argmin")}
_FLOATING_REDUCTIONS = {"mean": "mean", "std": "std", "variance": "var"}
_RESHAPING = ("reshape", "flatten", "squeeze", "expand_dims")


def _axis(axis: Any) -> Any:
    if axis is None:
        return None
    return tuple(map(int, axis)) if hasattr(axis, "__len__") else int(axis)


def _computed(name: str, attributes: Any, operands: list[Any], shape: tuple[int, ...], dtype: str) -> Any:
    numpy, first = sys.modules["numpy"], operands[0]
    is_floating = first.dtype == "float64"
    elementwise = {**_ELEMENTWISE, **(_FLOATING if is_floating else _INTEGER)}
    reductions = {**_REDUCTIONS, **_FLOATING_REDUCTIONS} if is_floating else _REDUCTIONS
    accumulator = "float64" if "float" in dtype else dtype
    if name in elementwise:
        return getattr(numpy, elementwise[name])(*operands)
    if name in reductions:
        return getattr(numpy, reductions[name])(first, axis=_axis(attributes.axis), keepdims=bool(attributes.keepdims))
    if name in ("cumsum", "cumprod") and not attributes.exclusive:
        return getattr(numpy, name)(first, axis=_axis(attributes.axis), dtype=accumulator)
    if name in _RESHAPING:
        return first.reshape(shape)
    if name == "permute_dims":
        return first.transpose(_axis(attributes.axes))
    if name == "nn.relu":
        return numpy.maximum(first, 0)
    if name == "sigmoid" and is_floating:
        return 1 / (1 + numpy.exp(-first))
    if name == "flip":
        return numpy.flip(first, _axis(attributes.axis))
    return numpy.matmul(*(each.astype(accumulator) for each in operands)) if name == "matmul" else None


def evaluate(name: str, call: Any, operands: list[Any]) -> Any:
    """None for an operator that is not here, and for a result that is no tensor of a static shape."""
    numpy, kind = sys.modules["numpy"], versions.type_of(call)
    sizes = getattr(getattr(kind, "shape", None), "values", None)
    if sizes is None or not all(hasattr(size, "value") for size in sizes):
        return None
    if not operands or not all(hasattr(each, "dtype") for each in operands[: 1 if name in _RESHAPING else None]):
        return None
    wide = [each.astype("float64") if "float" in str(getattr(each, "dtype", "")) else each for each in operands]
    dtype = versions.dtype_name(kind.dtype)
    with numpy.errstate(all="ignore"):
        result = _computed(name, call.attrs, wide, tuple(size.value for size in sizes), dtype)
        return None if result is None else numpy.array(result).astype(dtype, order="C")
