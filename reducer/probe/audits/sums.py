"""The longest sum that a module computes, which says how much it may round."""

from __future__ import annotations

import math
from typing import Any

from .. import arrays, versions
from ..chains import Execution
from ..models import tvmscript
from ..shared import record

_REDUCTION = 2  # IterVar.CommReduce


def built(execution: Execution) -> Any:
    if execution.model.is_module:
        return tvmscript.as_module(execution.model.module)
    return next(link.module for link in execution.link.chain() if isinstance(link.step, record.Build))


def longest(execution: Execution, step: float) -> float:
    """In terms at the machine epsilon `step`: a sum that is kept in a finer type counts for less."""
    module, relax = built(execution), versions.relax()
    if relax and any(isinstance(each, relax.Function) for each in module.functions.values()):
        module = relax.transform.LegalizeOps()(module)
    sizes = [size for array in arrays.tensors_in(execution.inputs) for size in array.shape]
    kernels = (each for each in module.functions.values() if type(each).__name__ == "PrimFunc")
    return max([1.0, *(_within(each.body, max([1, *sizes]), step, 1) for each in kernels)])


def _within(statement: Any, symbolic: int, step: float, loop: int) -> float:
    """`symbolic` stands for a size that is no number. `loop` is the longest loop since the last block with axes."""
    kind = type(statement).__name__
    if kind.endswith("Store"):  # outside a block, any loop around it may be a sum, but only if it reads as it writes
        buffer = versions.buffer_of(statement)
        is_running = f"{versions.name_of(buffer)}[" in str(statement.value)
        return loop * arrays.epsilon([versions.dtype_of(buffer)]) / step if is_running else 0
    if kind == "For":
        loop = max(loop, int(getattr(statement.extent, "value", symbolic)))
    if kind.endswith("BlockRealize"):
        statement = statement.block
        extents = [axis.dom.extent for axis in statement.iter_vars if axis.iter_type == _REDUCTION]
        terms = math.prod(int(getattr(each, "value", symbolic)) for each in extents)
        if extents and _adds(statement):
            return float(terms * arrays.epsilon(map(_dtype, statement.writes)) / step)
        if len(statement.iter_vars):
            loop = 1
    inner = [
        *getattr(statement, "seq", ()),
        *(getattr(statement, name, None) for name in ("body", "then_case", "else_case")),
    ]
    return max((_within(each, symbolic, step, loop) for each in inner if each is not None), default=0)


def _adds(block: Any) -> bool:
    """A maximum or a minimum does not round."""
    return type(getattr(block.body, "value", None)).__name__ not in ("Max", "Min")


def _dtype(region: Any) -> str:
    return versions.dtype_of(versions.buffer_of(region))
