"""Every reference, the most trusted first."""

from __future__ import annotations

from ..chains import Execution
from .eager_torch import EagerTorch, ExportedProgram
from .onnx_evaluator import OnnxEvaluator
from .onnx_in_torch import OnnxInTorch
from .onnx_runtime import OnnxRuntime
from .reference import NoReferenceError, Reference
from .single_operators import NumpyOperators, OneAtATime
from .tensor_expressions import TensorExpressions
from .tir_as_written import Interpreted, Unscheduled

REFERENCES: tuple[type[Reference], ...] = (
    OnnxRuntime,
    OnnxEvaluator,
    OnnxInTorch,
    EagerTorch,
    ExportedProgram,
    OneAtATime,
    NumpyOperators,
    Interpreted,
    Unscheduled,
    TensorExpressions,
)


def references_for(execution: Execution, is_deeper: bool) -> list[Reference]:
    if doubt := execution.doubt or execution.link.doubt or execution.model.why_it_may_differ():
        raise NoReferenceError(doubt)
    fitting = (kind for kind in REFERENCES if isinstance(execution.model, kind.model_class))
    made = (kind(execution) for kind in fitting if kind.is_deeper == is_deeper)
    found = [reference for reference in made if reference.can_judge()]
    if not found:
        raise NoReferenceError("the module's origin is unknown")
    return found
