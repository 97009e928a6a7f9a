"""New inputs for a model, made from those of one of its runs."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import Any

from .. import arrays

# How far the values reach, step by step: the bits of an integer, and the factor on a floating-point number.
ORDINARY = ((0, 1.0), (8, 4.0))
FAR = (*ORDINARY, (16, 30.0), (31, 30.0))
_FEW = 12  # elements: two pads for each of six axes
_LARGEST = {"float16": 65504.0, "bfloat16": 1e38, "float32": 1e38, "float64": 1e300}
_LARGEST_NARROW = 6.0  # every format of eight bits or fewer holds it


def groups(inputs: list[Any]) -> list[list[int]]:
    """Return the inputs that change together. One that may steer the model changes alone, as it may take few values."""
    numbers = [index for index, each in enumerate(inputs) if _holds_numbers(each)]
    data = [index for index in numbers if arrays.is_floating(inputs[index]) and not may_be_sizes(inputs[index])]
    largest_first = sorted(numbers, key=lambda index: -inputs[index].size)
    alone = [[index] for index in largest_first if index not in data]
    return [data, *alone] if data else alone


def may_be_sizes(array: Any) -> bool:
    return bool(array.size <= _FEW)


def _holds_numbers(value: Any) -> bool:
    return hasattr(value, "dtype") and value.size > 0 and (arrays.is_floating(value) or value.dtype.kind in "biu")


def redrawn(inputs: list[Any], group: list[int], reach: tuple[int, float], any_sign: bool) -> Iterator[list[Any]]:
    """Yield the inputs with new values for this group, in forms that ask less and less of the model."""
    generator = sys.modules["numpy"].random.default_rng([reach[0], *group])
    is_signed = any_sign or any(arrays.is_floating(inputs[index]) or inputs[index].min() < 0 for index in group)
    for signed in (True, False) if is_signed else (False,):
        yield [_drawn(each, reach, signed, generator) if i in group else each for i, each in enumerate(inputs)]
    if not reach[0]:
        for change in (_rolled, functools.partial(_moved, step=1), functools.partial(_moved, step=-1)):
            yield [change(each) if i in group else each for i, each in enumerate(inputs)]


def _rolled(array: Any) -> Any:
    return sys.modules["numpy"].roll(array, 1)


def _moved(array: Any, step: int) -> Any:
    numpy = sys.modules["numpy"]
    return numpy.asarray(array + numpy.asarray(step).astype(array.dtype))


def _drawn(array: Any, reach: tuple[int, float], signed: bool, generator: Any) -> Any:
    numpy, (bits, factor) = sys.modules["numpy"], reach
    if array.dtype.kind == "b":
        return numpy.asarray(generator.random(array.shape) < 0.5)
    if arrays.is_floating(array):
        largest = _LARGEST.get(array.dtype.name, _LARGEST_NARROW)
        scale = min(factor * (arrays.magnitude(array) or 1.0), largest)
        return numpy.asarray(generator.uniform(-scale if signed else 0, scale, array.shape)).astype(array.dtype)
    limits = numpy.iinfo(array.dtype)
    high = min(2**bits - 1 if bits else max(abs(int(array.max())), abs(int(array.min())), 1), limits.max)
    low = -high if signed and limits.min else 0
    drawn = numpy.asarray(generator.integers(low, high, array.shape, array.dtype, endpoint=True))
    if array.all():  # it may be a divisor
        drawn[drawn == 0] = 1
    if bits:
        drawn.flat[0] = high
    return drawn


def resized(inputs: list[Any], dynamic: list[list[int]]) -> Iterator[list[Any]]:
    """Yield the inputs at other sizes of their dynamic axes. Sizes that were equal stay equal."""
    numpy = sys.modules["numpy"]
    changes = [(1, -1), (1, 1), (2, 0)]  # a smaller size is within any upper bound
    if not all(map(arrays.is_floating, arrays.tensors_in(inputs))):
        changes = [(1, 1), (2, 0), (1, -1)]  # and at a larger one an index stays valid
    for factor, step in changes:
        changed = list(inputs)
        for index, axes in enumerate(dynamic):
            for axis in axes:
                size = max(factor * inputs[index].shape[axis] + step, 1)
                if inputs[index].size:
                    changed[index] = numpy.take(changed[index], range(size), axis, mode="wrap")
        if shapes(changed) != shapes(inputs):
            yield changed


def shapes(tensors: list[Any]) -> list[tuple[int, ...]]:
    return [each.shape for each in arrays.tensors_in(tensors)]
