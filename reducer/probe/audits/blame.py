"""Of a model that gives a wrong result: the first operator whose result is wrong, or the pass that makes it so."""

from __future__ import annotations

import itertools
from typing import Any

from .. import arrays, versions
from ..chains import Execution
from ..model import Exposed
from ..models import torch_values
from ..models.literals import as_array, leaves
from ..models.torch_model import ExportedModel


def culprit(execution: Execution, expected_outputs: list[Any]) -> str:
    """The model is built again with every value as an output. Empty where none of those is wrong."""
    # An imported model is taken as TVM was given it, where the script has mended it.
    model = execution.model if execution.model.is_module else execution.link.model
    if model.is_module and (guilty := _first_wrong_pass(execution, expected_outputs)):
        return guilty
    operators = set(model.operators()) - {"Constant"}
    if len(operators) == 1:
        return operators.pop()
    exposed = model.exposed(execution.inputs)
    return _first_wrong(exposed) if exposed else ""


def first_wrong_converted(execution: Execution) -> str:
    """Among the operators that the converters get, into which the PyTorch importer has first decomposed the model."""
    model = execution.model
    if isinstance(model, ExportedModel):
        return _first_wrong(torch_values.exposed(model.program.run_decompositions(), execution.inputs))
    return culprit(execution, [])


def _first_wrong(exposed: Exposed) -> str:
    module, names, inputs, expected = exposed
    results = _run(module, "main", inputs)
    for name, result, wanted in zip(names, results[-len(names) :], expected):
        if is_wrong(result, wanted):
            return name
    return ""


def _run(module: Any, function: str, inputs: list[Any]) -> list[Any]:
    tvm = versions.tvm()
    machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    return leaves(machine[function](*map(versions.resolve(versions.tensor_function()), inputs)))


def is_wrong(result: Any, wanted: Any) -> bool:
    if not hasattr(result, "dtype") or not hasattr(wanted, "dtype"):
        return False
    actual, slack = as_array(result), 10 * arrays.noise(arrays.epsilon([wanted.dtype]))
    return bool(actual.shape != wanted.shape or arrays.distance(actual, wanted) > slack)


def _first_wrong_pass(execution: Execution, expected: list[Any]) -> str:
    """Of the script's own passes, by running the module as it stands after each."""
    changes = [change for link in execution.link.chain() if link.origin is execution.model for change in link.changes]
    changes = list(itertools.takewhile(lambda change: change.keeps_values, changes[::-1]))[::-1]
    if execution.in_place or not changes:
        return ""
    for name, module in [("", changes[0].before), *((change.name, change.after) for change in changes)]:
        if any(map(is_wrong, _run(module, execution.function, execution.inputs), expected)):
            return name
    return ""
