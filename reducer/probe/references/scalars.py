"""TIR's operators and intrinsics on Python numbers, for the interpreter."""

from __future__ import annotations

import math
import operator
import re
import sys
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


class UnsupportedError(Exception):
    """The interpreter has no meaning for this, or C leaves it undefined."""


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
            raise UnsupportedError("a shift by so much")
        return direction(value, by)

    return shifted


def _extreme(choose: Function) -> Function:
    def extreme(a: Any, b: Any) -> Any:
        if a != a or b != b:
            raise UnsupportedError("the minimum or maximum of NaN")
        return choose(a, b)

    return extreme


_EXACT: dict[str, Function] = {
    **{name: getattr(operator, name.lower()) for name in ("Add", "Sub", "Mul", "EQ", "NE", "LT", "LE", "GT", "GE")},
    **dict.fromkeys(("BitwiseAnd", "bitwise_and"), operator.and_),
    **dict.fromkeys(("BitwiseOr", "bitwise_or"), operator.or_),
    **dict.fromkeys(("BitwiseXor", "bitwise_xor"), operator.xor),
    **dict.fromkeys(("Cast", "likely"), lambda value: value),
    "Not": operator.not_,
    "Min": _extreme(min),
    "Max": _extreme(max),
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
_FLOATING = {"Div": "divide", "Mod": "fmod", "FloorDiv": "floor_divide", "FloorMod": "mod", "pow": "power"}
_FLOATING |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}
_FLOATING |= {name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "exp2", "sqrt", "hypot")}
_FLOATING |= {name: name for name in ("log", "log2", "log10", "log1p", "floor", "ceil", "trunc", "fabs", "fmod")}
_FLOATING |= {"nearbyint": "rint", "copysign": "copysign", "isnan": "isnan"}


def operation(name: str, dtype: str, rounds: bool) -> Function:
    is_floating = "float" in dtype
    if name in _SHIFTS:
        compute = _shift(_SHIFTS[name], dtype)
    elif name in _INTEGER and not is_floating and dtype != "bool":
        compute = _INTEGER[name]
    else:
        compute = _EXACT.get(name) or _floating(name)
    if is_floating and name != "Cast":  # rounded only where it is stored, which is as exact as any code generator
        return compute
    convert = conversion(dtype, rounds)
    return lambda *values: convert(compute(*values))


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
        narrow = getattr(sys.modules["numpy"], dtype)
        return lambda value: float(narrow(value))
    if re.fullmatch(r"b?float\d+", dtype) and (dtype == "float64" or not rounds):
        return float
    match = re.fullmatch(r"(u?)int(\d+)", dtype)
    if match is None:
        raise UnsupportedError(f"the type {dtype}")
    span = 1 << int(match[2])
    least = 0 if match[1] else -span // 2

    def wrapped(value: Any) -> int:
        if isinstance(value, float) and not least - 1 < value < least + span:
            raise UnsupportedError("a cast of a number that does not fit")
        return (int(value) - least) % span + least

    return wrapped
