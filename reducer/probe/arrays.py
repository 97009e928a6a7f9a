"""How far apart two arrays are, and whether rounding can explain that."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

_EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def _numpy() -> Any:
    return sys.modules["numpy"]


def is_floating(array: Any) -> bool:
    return "float" in str(getattr(array, "dtype", ""))


def _are_integers(first: Any, second: Any) -> bool:
    """These are compared as they are, since float64 loses the low bits of a large one."""
    return first.dtype.kind in "iu" and second.dtype.kind in "iu"


def wide(array: Any) -> Any:
    return _numpy().asarray(array).astype("float64")


def tensors_in(values: list[Any]) -> list[Any]:
    """An argument may be a list of tensors."""
    found = []
    for value in values:
        if isinstance(value, list):
            found += tensors_in(value)
        elif hasattr(value, "dtype"):
            found.append(value)
    return found


def with_each(values: list[Any], change: Callable[[Any], Any]) -> list[Any]:
    """With each tensor changed, however deep."""
    changed = []
    for value in values:
        if isinstance(value, list):
            changed.append(with_each(value, change))
        else:
            changed.append(change(value) if hasattr(value, "dtype") else value)
    return changed


def is_same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(is_same, first, second))
    if not hasattr(first, "dtype") or not hasattr(second, "dtype"):
        return type(first) is type(second) and str(first) == str(second)
    if first.size != second.size:
        return False
    if is_floating(first) or is_floating(second):
        return bool(_numpy().array_equal(wide(first).ravel(), wide(second).ravel(), equal_nan=True))
    return bool(_numpy().array_equal(first.ravel(), second.ravel()))


def is_finite(array: Any) -> bool:
    return not is_floating(array) or bool(_numpy().isfinite(wide(array)).all())


def is_short(array: Any) -> bool:
    """Whether it holds only numbers such as 3 and 2.25, whose sums and products are not rounded."""
    return not is_floating(array) or bool((_finite(array) * 16 % 1 == 0).all())


def _finite(array: Any) -> Any:
    return _numpy().nan_to_num(wide(array).ravel(), posinf=0, neginf=0)


def magnitude(array: Any) -> float:
    return float(abs(_finite(array)).max(initial=0))


def error(first: Any, second: Any) -> float:
    """The largest difference; infinite where they differ in size, or in which elements are finite."""
    if first.size != second.size:
        return math.inf
    special = [_numpy().where(_numpy().isfinite(wide(each)), 0, wide(each)) for each in (first, second)]
    if not is_same(*special):
        return math.inf
    return magnitude(_finite(first) - _finite(second))


def distance(first: Any, second: Any) -> float:
    """Return the largest difference, as a fraction of the largest magnitude.

    Above 1, only the elements that differ set that scale: a mask of -1e9 says nothing of the numbers beside it.
    """
    if first.size != second.size:
        return math.inf
    sizes = _numpy().maximum(abs(_finite(first)), abs(_finite(second)))
    scale = max(magnitude(sizes[_finite(first) != _finite(second)]), min(magnitude(sizes), 1.0), 1e-30)
    return error(first, second) / scale


def epsilon(dtypes: Iterable[Any]) -> float:
    """Of the coarsest floating-point type; 0 where there is none."""
    return max((_EPSILON.get(str(dtype), 0.0) for dtype in dtypes), default=0.0)


def noise(step: float) -> float:
    """Differences up to a third of the root of the machine epsilon, 1e-4 for float32, may be rounding."""
    return math.sqrt(step) / 3


def nature(first: Any, second: Any, step: float) -> str:
    if first.shape != second.shape and second.shape and first.shape:
        return "shapes"
    if first.shape != second.shape and first.size == second.size and is_same(first, second):
        return "shapes"
    first, second = _numpy().broadcast_arrays(first, second)
    if _are_integers(first, second) and not is_same(first, second):
        return "values"
    if first.dtype != second.dtype and not error(first, second):
        return "dtypes"
    if error(first, second) == math.inf:
        is_on_both = not is_finite(first) and not is_finite(second)
        return "NaN or infinity on both sides" if is_on_both else "NaN or infinity"
    return "values" if distance(first, second) > (noise(step) if is_floating(first) else 0) else "rounding"


def differing(actual: Any, expected: Any, rtol: float, atol: float) -> Any:
    """For each element of two arrays of one shape, whether it is outside the tolerances."""
    if not is_floating(actual) and not is_floating(expected):
        return _numpy().asarray(actual != expected)
    return ~_numpy().asarray(_numpy().isclose(wide(actual), wide(expected), rtol, atol, equal_nan=True))


def is_close(actual: Any, expected: Any, rtol: float, atol: float) -> bool:
    return actual.shape == expected.shape and not differing(actual, expected, rtol, atol).any()
