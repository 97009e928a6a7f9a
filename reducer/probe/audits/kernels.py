"""Of a wrong result: is the Relax module already wrong, or the kernel that TVM makes for one of its operators?"""

from __future__ import annotations

import contextlib
from typing import Any

from .. import arrays, events, protocol, versions
from ..chains import Execution
from ..models import numpy_operators, relax_in_torch
from ..models.literals import as_array
from ..models.relax_model import RelaxModel
from . import blame


def report(execution: Execution, expected: list[Any]) -> None:
    module = execution.link.root.module
    if execution.in_place or not isinstance(module, versions.tvm().IRModule):
        return
    model, entry, inputs = RelaxModel(module), execution.function, execution.inputs
    found: dict[bool | None, list[str]] = {True: [], False: [], None: []}
    for operator, call, operands, result in model.calls(entry, inputs):
        found[_is_right(operator, call, operands, result)].append(operator)
    is_right_apart = not any(map(_differs, model.evaluate(entry, inputs), expected))
    first = ""
    if not is_right_apart and not found[False] and execution.link.root.step.kind == "import":
        with contextlib.suppress(Exception):  # a model need not import once all its values are outputs
            first = blame.first_wrong_converted(execution)
    events.emit(protocol.Kernels(tuple(found[False]), tuple(found[True]), tuple(found[None]), is_right_apart, first))


def _is_right(operator: str, call: Any, operands: list[Any], result: Any) -> bool | None:
    if not hasattr(result, "numpy"):
        return None
    actual = as_array(result)
    try:
        wanted = numpy_operators.evaluate(operator, call, operands)
        if wanted is None:
            wanted = relax_in_torch.evaluate(operator, call.attrs, operands)
    except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):  # a form that the reference lacks
        return None
    if wanted is None or wanted.shape != actual.shape:  # the shape is not the kernel's to choose
        return None
    return not blame.is_wrong(actual, wanted.astype(actual.dtype))


def _differs(actual: Any, expected: Any) -> bool:
    """NumPy has PyTorch's bfloat16 as float32, so the dtype tells only for integers."""
    return blame.is_wrong(actual, expected) or (actual.dtype != expected.dtype and not arrays.is_floating(expected))
