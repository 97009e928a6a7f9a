"""Of a model that gives a wrong result: the first operator whose result is wrong, or the pass that makes it so."""

from __future__ import annotations

import itertools
from typing import Any

from .. import arrays, versions
from ..chains import Execution
from ..model import Exposed
from ..models.literals import as_array, leaves


def culprit(execution: Execution, output: int, expected: Any) -> str:
    """The model is built again with every value as an output. Empty where none of those is wrong."""
    # An imported model is taken as TVM was given it, where the script has mended it.
    model = execution.model if execution.model.is_module else execution.link.model
    if model.is_module and (guilty := first_wrong_step(execution, output, expected)):
        return guilty
    operators = set(model.operators()) - {"Constant"}
    if len(operators) == 1:
        return operators.pop()
    exposed = model.exposed(execution.inputs)
    return _first_wrong(exposed) if exposed else ""


def _first_wrong(exposed: Exposed) -> str:
    module, names, inputs, expected = exposed
    results = leaves(build_and_run(module, "main", inputs))
    for name, result, wanted in zip(names, results[-len(names) :], expected):
        if is_wrong(result, wanted):
            return name
    return ""


def build_and_run(module: Any, function: str, inputs: list[Any], in_place: bool = False) -> Any:
    """Build a module for the CPU and run it. Return what holds its results."""
    tvm = versions.tvm()
    tensors = arrays.with_each(inputs, versions.resolve(versions.tensor_function()))
    built = tvm.compile(module, "llvm")
    if not in_place:
        return tvm.relax.VirtualMachine(built, tvm.cpu())[function](*tensors)
    (built if function in versions.ENTRY_NAMES else built[function])(*tensors)
    return tensors


def is_wrong(result: Any, wanted: Any) -> bool:
    if not hasattr(result, "dtype") or not hasattr(wanted, "dtype"):
        return False
    actual, slack = as_array(result), 10 * arrays.noise(arrays.epsilon([wanted.dtype]))
    return bool(actual.shape != wanted.shape or arrays.distance(actual, wanted) > slack)


def first_wrong_step(execution: Execution, output: int, expected: Any) -> str:
    """Bisect the script's own passes and primitives, by running the module as it stands between them."""
    changes = [change for link in execution.link.chain() if link.origin is execution.model for change in link.changes]
    changes = list(itertools.takewhile(lambda change: change.keeps_values, changes[::-1]))[::-1]

    def is_spoilt(module: Any) -> bool:
        results = leaves(build_and_run(module, execution.function, execution.inputs, execution.in_place))
        return is_wrong(results[output], expected)

    # The wrong module runs first: after a right one, the memory that it reads astray may hold the right values.
    if not changes or not is_spoilt(changes[-1].after) or is_spoilt(changes[0].before):
        return ""
    right, wrong = -1, len(changes) - 1
    while wrong - right > 1:
        middle = (right + wrong) // 2
        if is_spoilt(changes[middle].after):
            wrong = middle
        else:
            right = middle
    return changes[wrong].name
