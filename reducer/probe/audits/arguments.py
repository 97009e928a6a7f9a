"""Copy the arguments of a run as they are at the call, and say where a copy is not the same input."""

from __future__ import annotations

import ctypes
import math
from typing import Any

from ..chains import Execution
from ..models.literals import as_array

_SEQUENCES = ("list", "tuple", "Array", "List")
_UNCHANGING = ("bool", "int", "float", "str", "NoneType", "Shape", "ShapeTuple", "String")


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_and_type", ctypes.c_uint64 * 2),
        ("shape_and_strides", ctypes.c_uint64 * 2),
        ("byte_offset", ctypes.c_uint64),
    )


def record(execution: Execution, args: tuple[Any, ...]) -> None:
    execution.inputs = [_copied(execution, arg) for arg in args]
    spans = {index: _span(arg, execution.inputs[index]) for index, arg in enumerate(args) if hasattr(arg, "copyfrom")}
    for index, (start, end) in spans.items():
        if any(other != index and start < last and first < end for other, (first, last) in spans.items()):
            execution.aliased.add(index)
    execution.aliased |= {index for index, arg in enumerate(args) if sum(arg is each for each in args) > 1}


def _copied(execution: Execution, value: Any) -> Any:
    kind = type(value).__name__
    if hasattr(value, "dtype"):
        is_strided = hasattr(value, "is_contiguous") and not value.is_contiguous()
        if is_strided or (hasattr(value, "copyfrom") and _placement(value)[1]):
            execution.doubt = "an argument is a view with an offset or strides, which a copy does not have"
        copy = as_array(value).copy()
        if hasattr(value, "copyfrom") and (str(copy.dtype), copy.shape) != (str(value.dtype), tuple(value.shape)):
            execution.doubt = f"an argument has the type {value.dtype}, which NumPy does not have"
        return copy
    if kind in _SEQUENCES:
        return [_copied(execution, each) for each in value]
    if kind not in _UNCHANGING:
        execution.doubt = f"an argument is a {kind}, which we cannot copy"
    return value


def _placement(tensor: Any) -> tuple[int, int]:
    """The address of a TVM tensor's allocation, and its offset in that. Python has no other way to either."""
    if "cpu" not in str(tensor.device):
        return id(tensor) << 64, 0
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = tensor.__dlpack__()
    described = _DLTensor.from_address(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))
    return described.data, described.byte_offset


def _span(tensor: Any, copy: Any) -> tuple[int, int]:
    start = sum(_placement(tensor))
    return start, start + math.prod(copy.shape) * copy.itemsize
