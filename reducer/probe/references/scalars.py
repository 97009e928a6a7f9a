"""TIR's operators and intrinsics on Python numbers, exact in each dtype.

A float64 holds enough bits that rounding its sum, product, quotient or root gives what float32 or float16 would.
"""

from __future__ import annotations

import ctypes
import math
import operator
import re
import struct
import sys
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


ZERO_DIVISOR, OVERFLOW = "a zero divisor", "an overflow of a signed integer"
WIDE_SHIFT, UNFIT_CAST = "a shift by more than the width", "a cast of a number that does not fit"
_NO_WRAPPING_FROM = 32  # bits; TVM tells LLVM that such signed arithmetic does not overflow


class UnsupportedError(Exception):
    """The interpreter has no meaning for this."""


class UndefinedError(Exception):
    """TIR gives this no meaning. The message is the hazard's name."""


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def intrinsic_name(node: Any) -> str:
    return str(getattr(node.op, "name", "?")).rpartition(".")[2] if type(node).__name__ == "Call" else ""


def operands(node: Any) -> list[Any]:
    kind = type(node)
    if hasattr(kind, "args"):
        return list(node.args)
    names = ("a", "b", "condition", "true_value", "false_value", "value", "base")
    return [getattr(node, name) for name in names if hasattr(kind, name)]


def _truncated(a: int, b: int) -> int:
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _shift(direction: Function, dtype: str) -> Function:
    width = int(re.sub(r"\D", "", dtype) or 1)

    def shifted(value: int, by: int) -> Any:
        if not 0 <= by < width:
            raise UndefinedError(WIDE_SHIFT)
        return direction(value, by)

    return shifted


def _extreme(is_before: Function) -> Function:
    def extreme(a: Any, b: Any) -> Any:
        if a != a or b != b:
            raise UnsupportedError("the minimum or maximum of NaN")
        return a if is_before(a, b) else b

    return extreme


_EXACT: dict[str, Function] = {
    **{name: getattr(operator, name.lower()) for name in ("Add", "Sub", "Mul", "EQ", "NE", "LT", "LE", "GT", "GE")},
    **dict.fromkeys(("BitwiseAnd", "bitwise_and"), operator.and_),
    **dict.fromkeys(("BitwiseOr", "bitwise_or"), operator.or_),
    **dict.fromkeys(("BitwiseXor", "bitwise_xor"), operator.xor),
    **dict.fromkeys(("Cast", "likely"), lambda value: value),
    "Not": operator.not_,
    "Min": _extreme(operator.lt),
    "Max": _extreme(operator.gt),
}
LOGICAL: dict[str, Function] = {
    "Select": lambda condition, then, otherwise: then if condition else otherwise,
    "And": lambda a, b: bool(a and b),
    "Or": lambda a, b: bool(a or b),
}
_SHIFTS: dict[str, Function] = {
    **dict.fromkeys(("LShift", "shift_left"), operator.lshift),
    **dict.fromkeys(("RShift", "shift_right"), operator.rshift),
}
_INTEGER: dict[str, Function] = {
    "BitwiseNot": operator.invert,
    "bitwise_not": operator.invert,
    "Div": _truncated,
    "Mod": lambda a, b: a - b * _truncated(a, b),
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
}
# NumPy's name for each, where it is not the same.
_FLOATING = {"Div": "divide", "Mod": "fmod", "pow": "power"}
_FLOATING |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}
_FLOATING |= {name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "exp2", "sqrt", "hypot")}
_FLOATING |= {name: name for name in ("log", "log2", "log10", "log1p", "floor", "ceil", "trunc", "fabs", "fmod")}
_FLOATING |= {"nearbyint": "rint", "copysign": "copysign", "isnan": "isnan"}


def operation(name: str, dtype: str, rounds: bool) -> Function:
    """`dtype` is that of the result."""
    convert = conversion(dtype, rounds)
    if "float" in dtype and name in ("FloorDiv", "FloorMod"):
        return _floored(name, dtype, rounds)
    if dtype == "bool" and name in ("Add", "Sub"):
        raise UnsupportedError("arithmetic on truth values")
    if name in _SHIFTS:
        compute = _shift(_SHIFTS[name], dtype)
    elif name in _INTEGER and "int" in dtype:
        compute = _INTEGER[name]
    else:
        compute = _EXACT.get(name) or _floating(name)
    if dtype.startswith("int") and name in ("Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod"):
        return _signed(name, compute, int(dtype[3:]), convert)
    return lambda *values: convert(compute(*values))


def _signed(name: str, compute: Function, width: int, wrap: Function) -> Function:
    least, divides = -(1 << width - 1), name not in ("Add", "Sub", "Mul")

    def signed(a: int, b: int) -> Any:
        result = compute(a, b)
        if (divides and (a, b) == (least, -1)) or (width >= _NO_WRAPPING_FROM and not least <= result < -least):
            raise UndefinedError(OVERFLOW)
        return wrap(result)

    return signed


def _floored(name: str, dtype: str, rounds: bool) -> Function:
    """TVM defines these by the floor of the rounded quotient, where Python takes that of the exact one."""
    divide, floor, multiply, subtract = (operation(each, dtype, rounds) for each in ("Div", "floor", "Mul", "Sub"))
    if name == "FloorDiv":
        return lambda a, b: floor(divide(a, b))
    return lambda a, b: subtract(a, multiply(floor(divide(a, b)), b))


def _floating(name: str) -> Function:
    numpy = sys.modules["numpy"]
    composed: dict[str, Function] = {
        "erf": math.erf,
        "rsqrt": lambda x: 1 / numpy.sqrt(x),
        "sigmoid": lambda x: 1 / (1 + numpy.exp(-x)),
    }
    if name not in composed and name not in _FLOATING:
        raise UnsupportedError(name)
    compute = composed.get(name) or getattr(numpy, _FLOATING[name])

    def quietly(*values: float) -> float:
        with numpy.errstate(all="ignore"):
            return float(compute(*values))

    return quietly


def conversion(dtype: str, rounds: bool) -> Function:
    if dtype == "bool":
        return bool
    if dtype in ("float16", "float32") and rounds:
        return _float32 if dtype == "float32" else _float16
    if re.fullmatch(r"b?float\d+", dtype) and (dtype == "float64" or not rounds):
        return float
    match = re.fullmatch(r"(u?)int(\d+)", dtype)
    if match is None:
        raise UnsupportedError(f"the type {dtype}")
    span = 1 << int(match[2])
    least = 0 if match[1] else -span // 2

    def wrapped(value: Any) -> int:
        if isinstance(value, float) and not least - 1 < value < least + span:
            raise UndefinedError(UNFIT_CAST)
        return (int(value) - least) % span + least

    return wrapped


def _float32(value: Any) -> float:
    if isinstance(value, int) and abs(value) > 2**53:  # by way of float64 it would be rounded twice
        numpy = sys.modules["numpy"]
        return float(numpy.array(value).astype("float32"))
    return ctypes.c_float(value).value


def _float16(value: Any) -> float:
    try:
        return float(struct.unpack("e", struct.pack("e", float(value)))[0])
    except OverflowError:
        return math.copysign(math.inf, value)
