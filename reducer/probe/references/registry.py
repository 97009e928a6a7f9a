"""Every reference, the most trusted first."""

from __future__ import annotations

from .. import versions
from ..chains import Execution
from ..models.relax_model import RelaxModel
from .eager_torch import EagerTorch
from .onnx_evaluator import OnnxEvaluator
from .onnx_runtime import OnnxRuntime
from .reference import NoReferenceError, Reference
from .single_operators import NumpyOperators, OneAtATime
from .tensor_expressions import TensorExpressions
from .tir_as_written import Interpreted, Unscheduled

REFERENCES: tuple[type[Reference], ...] = (
    OnnxRuntime,
    OnnxEvaluator,
    EagerTorch,
    OneAtATime,
    NumpyOperators,
    Interpreted,
    Unscheduled,
    TensorExpressions,
)


def of(execution: Execution, is_deeper: bool) -> list[Reference]:
    changers = versions.MEANING_CHANGERS if isinstance(execution.model, RelaxModel) else versions.VALUE_CHANGERS
    for change in (change for link in execution.link.chain() for change in link.changes):
        if change.is_scripts_own or change.name.startswith(changers):
            raise NoReferenceError(f"the pass {change.name} may be meant to change the result")
    made = (kind(execution) for kind in REFERENCES if kind.is_deeper == is_deeper)
    found = [reference for reference in made if reference.can_judge()]
    if not found:
        raise NoReferenceError("the module's origin is unknown")
    return found
