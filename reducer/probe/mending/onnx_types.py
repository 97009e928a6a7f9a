"""The type of each value of an ONNX model, as runs at several sizes show it.

ONNX's shape inference gives up at the first computed shape. So a size is taken for a number, or for an earlier size,
where all runs agree on that. The mended model checks it when it runs, and so cannot be silently wrong.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, Union

from .. import versions
from .trial import is_computed

_Size = Union[int, "tuple[str, int]", None]
_MOST_SIZES = 64  # elements of a tensor that may be a shape


class StatedTypes:
    """The block reads this as a dict. Only what it has read goes into the user's script."""

    def __init__(self, alone: Callable[..., Any]) -> None:
        self._alone = alone
        self._types: dict[str, tuple[str, list[_Size]]] = {}
        self._read: set[str] = set()
        self._origins: dict[tuple[int, ...], tuple[str, int]] = {}  # by a size's value in each run
        self._data: set[str] = set()  # the values that depend on more of the inputs than their shapes

    def __getitem__(self, name: str) -> tuple[str, list[_Size]]:
        self._read.add(name)
        return self._types[name]

    def lines(self) -> list[str]:
        return [f"{name!r}: {kind!r}," for name, kind in self._types.items() if name in self._read]

    def begin(self, inputs: dict[str, Any], values: list[dict[str, Any]]) -> None:
        self._data.update(inputs)
        for name, value in inputs.items():
            sizes = versions.sizes_in(versions.type_of(value)) or [None] * values[0][name].ndim
            self._types[name] = (values[0][name].dtype.name, [getattr(each, "value", None) for each in sizes])
        self.learn(inputs, values)

    def learn(self, converted: dict[str, Any], values: list[dict[str, Any]]) -> None:
        """Remember the first value in which TVM has each size that varies."""
        for name, value in converted.items():
            if name in self._types and is_computed(value) and hasattr(versions.type_of(value), "dtype"):
                sizes = versions.sizes_in(versions.type_of(value)) or ()
                for axis, runs in zip(range(len(sizes)), _sizes(name, values)):
                    if len(set(runs)) > 1:
                        self._origins.setdefault(runs, (name, axis))

    def state(self, node: Any, operands: list[str], values: list[dict[str, Any]]) -> None:
        if node.op_type not in ("Shape", "Size") and self._data.intersection(operands):
            self._data.update(node.output)
        for name in (each for each in operands if each not in self._types and _is_tensor(each, values)):
            self._types[name] = (values[0][name].dtype.name, list(values[0][name].shape))
        # A size that TVM keeps symbolic may be the same in all runs by chance.
        unknown = {
            runs: (name, axis)
            for name in filter(self._types.__contains__, operands)
            for axis, (size, runs) in enumerate(zip(self._types[name][1], _sizes(name, values)))
            if not isinstance(size, int)
        }
        determined = self._determined(node, operands, values[0])
        for name in (each for each in node.output if each and _is_tensor(each, values)):
            shape: list[_Size] = []
            for axis, runs in enumerate(_sizes(name, values)):
                if name in self._data and (name, axis) not in determined:
                    shape.append(None)
                elif len(set(runs)) > 1:
                    shape.append(self._origins.get(runs))
                else:
                    shape.append(unknown.get(runs, runs[0]))
            self._types[name] = (values[0][name].dtype.name, shape)

    def _determined(self, node: Any, operands: list[str], live: dict[str, Any]) -> set[tuple[str, int]]:
        """Return the axes of the results that follow from the operands' shapes, and from no data."""
        if not self._data.intersection(node.output) or not all(hasattr(live[name], "dtype") for name in operands):
            return set()
        onnx, inputs, constants = sys.modules["onnx"], {}, {}
        for name in operands:
            array = live[name]
            if name not in self._data and array.size <= _MOST_SIZES:
                constants[name] = array
            else:
                inputs[name] = onnx.helper.make_tensor_type_proto(
                    onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
        outputs = onnx.shape_inference.infer_shapes(self._alone([node], inputs, constants)).graph.output
        sizes = (
            (each.name, axis, size) for each in outputs for axis, size in enumerate(each.type.tensor_type.shape.dim)
        )
        return {(name, axis) for name, axis, size in sizes if size.HasField("dim_value")}


def _is_tensor(name: str, values: list[dict[str, Any]]) -> bool:
    return all(hasattr(live[name], "dtype") for live in values) and len({live[name].ndim for live in values}) == 1


def _sizes(name: str, values: list[dict[str, Any]]) -> list[tuple[int, ...]]:
    return list(zip(*(live[name].shape for live in values)))
