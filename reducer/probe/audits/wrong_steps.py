"""Of a wrong result: find the first pass, primitive or kernel that does not compute what its input does."""

from __future__ import annotations

from typing import Any

from .. import events, protocol, versions
from ..chains import Execution
from ..models import numpy_operators, relax_in_torch
from ..models.literals import as_array
from ..models.relax_model import RelaxModel
from . import blame
from .expectation import Expectation


def report(expectation: Expectation, output: int) -> None:
    execution = expectation.execution
    if expectation.reference.name == protocol.TENSOR_EXPRESSIONS:
        finding = "The TIR that `create_prim_func` returns computes other values than its tensor expressions."
        _report(protocol.Work("call", protocol.CREATE_PRIM_FUNC), execution, finding)
    elif name := blame.first_wrong_step(execution, output, expectation.outputs[output]):
        finding = f"Built and run, the module gives the right result before `{name}`, and a wrong one after it."
        _report(protocol.Work("primitive" if name.islower() else "pass", name), execution, finding)
    elif not execution.in_place and isinstance(execution.link.root.module, versions.tvm().IRModule):
        _report_kernels(execution)


def _report(work: protocol.Work, execution: Execution, finding: str) -> None:
    events.emit(protocol.Checked(work, execution.link.id, "values" if finding else "", finding))


def _report_kernels(execution: Execution) -> None:
    """Report each operator of Relax for which there is a reference."""
    model = RelaxModel(execution.link.root.module)
    for operator, call, operands, result in model.calls(execution.function, execution.inputs):
        wanted = _reference(operator, call, operands)
        if wanted is None or not hasattr(result, "numpy"):
            continue
        actual, finding = as_array(result), ""
        if wanted.shape == actual.shape and blame.is_wrong(actual, wanted.astype(actual.dtype)):
            finding = f"Built alone, Relax's `{operator}` gives another result than NumPy or PyTorch does."
        _report(protocol.Work("legalization", operator), execution, finding)


def _reference(operator: str, call: Any, operands: list[Any]) -> Any:
    try:
        wanted = numpy_operators.evaluate(operator, call, operands)
        return relax_in_torch.evaluate(operator, call.attrs, operands) if wanted is None else wanted
    except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):  # a form that the reference lacks
        return None
