"""What a run of compiled code should have given, computed without the steps that are under suspicion."""

from __future__ import annotations

import copy
import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import protocol, versions
from ..models import tvmscript
from ..models.literals import as_array, leaves
from ..models.onnx_model import OnnxModel
from ..models.relax_model import RelaxModel
from ..models.torch_model import ExportedModel
from ..shared import record
from . import arrays, interpreter, onnx_references, tensor_expressions
from .executions import Execution

Compute = Callable[[list[Any]], list[Any]]


class NoReferenceError(Exception):
    """Nothing here can tell what the run should have given."""


@dataclass(frozen=True)
class Reference:
    name: str  # as a report says it
    compute: Compute
    in_float64: Compute | None = None


def of(execution: Execution, is_deeper: bool) -> list[Reference]:
    """The most trusted first.

    Those for a module take TVM's definition of each operator on trust. A deeper one does not, but is written here, so
    it counts only where the script's own expected value agrees with it.
    """
    chain = execution.link.chain()
    model = chain[0].model
    changers = versions.MEANING_CHANGERS if isinstance(model, RelaxModel) else versions.VALUE_CHANGERS
    for change in (change for link in chain for change in link.changes):
        if change.is_scripts_own or change.name.startswith(changers):
            raise NoReferenceError(f"the pass {change.name} may be meant to change the result")
    if model is None:
        raise NoReferenceError("the module's origin is unknown")
    if is_deeper:
        return [_deeper(execution, model)]
    if isinstance(model, RelaxModel):
        return _of_module(execution, model, any(isinstance(link.step, record.Primitive) for link in chain))
    if isinstance(model, OnnxModel):
        return _of_onnx(execution, model)
    return _of_torch(execution, model)


def _deeper(execution: Execution, model: Any) -> Reference:
    if isinstance(model, RelaxModel) and not execution.in_place:
        return Reference(protocol.NUMPY, lambda given: model.evaluate(execution.function, given, in_numpy=True))
    if isinstance(model, RelaxModel) and (tensors := tensor_expressions.tensors_of(model.function(execution.function))):
        return Reference(
            protocol.TENSOR_EXPRESSIONS,
            lambda inputs: tensor_expressions.run(tensors, inputs),
            lambda inputs: tensor_expressions.run(tensors, _widened(inputs), rounds=False),
        )
    raise NoReferenceError("there is none that goes deeper")


def _require_weights(extras: list[Any], weights: list[Any]) -> None:
    """Arguments beyond the model's own inputs are its weights, but a script may have made up others."""
    for extra in extras:
        if not any(extra.shape == weight.shape and arrays.is_same(extra, weight) for weight in weights):
            raise NoReferenceError("the run was given other weights than the model's")


def _of_onnx(execution: Execution, model: OnnxModel) -> list[Reference]:
    proto, onnx = model.proto, sys.modules["onnx"]
    if extras := execution.inputs[len(onnx_references.input_names(proto)) :]:
        _require_weights(extras, [onnx.numpy_helper.to_array(each) for each in proto.graph.initializer])

    def in_float64(inputs: list[Any]) -> list[Any]:
        return onnx_references.evaluate(onnx_references.widened(proto), _widened(inputs))

    found = [Reference(onnx_references.EVALUATOR, lambda inputs: onnx_references.evaluate(proto, inputs), in_float64)]
    if importlib.util.find_spec("onnxruntime"):
        found.insert(0, Reference("onnxruntime", lambda inputs: onnx_references.run(proto, inputs), in_float64))
    return found


def _widened(inputs: list[Any]) -> list[Any]:
    return [arrays.wide(each) if arrays.is_floating(each) else each for each in inputs]


def _of_torch(execution: Execution, model: Any) -> list[Reference]:
    torch = sys.modules["torch"]
    is_exported = isinstance(model, ExportedModel)
    examples: Any = model.program.example_inputs if is_exported else (tuple(model.examples()), {})
    tensors = [leaf for leaf in torch.utils._pytree.tree_leaves(examples) if torch.is_tensor(leaf)]
    if extras := execution.inputs[len(tensors) :]:
        weights = {**model.program.state_dict, **model.program.constants} if is_exported else model.graph.state_dict()
        _require_weights(extras, [as_array(each) for each in weights.values()])

    def in_float64(inputs: list[Any]) -> list[Any]:
        module = copy.deepcopy(model.program.module() if is_exported else model.graph).double()
        remaining = iter(_widened(inputs))
        args, kwargs = torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda _: torch.tensor(next(remaining)), examples
        )
        with torch.no_grad():
            return [as_array(leaf) for leaf in leaves(module(*args, **kwargs))]

    return [Reference("eager PyTorch", model.outputs, in_float64)]


def _of_module(execution: Execution, model: RelaxModel, is_scheduled: bool) -> list[Reference]:
    module = tvmscript.as_module(model.module)
    if not execution.in_place:
        return [Reference(protocol.ONE_AT_A_TIME, lambda given: model.evaluate(execution.function, given))]
    function = model.function(execution.function)

    def unscheduled(inputs: list[Any]) -> list[Any]:
        make = versions.resolve(versions.tensor_function())
        tensors = [make(each.copy()) if hasattr(each, "dtype") else each for each in inputs]
        versions.tvm().compile(function.with_attr("global_symbol", "main"), "llvm")(*tensors)
        return list(map(as_array, tensors))

    found = [
        Reference(
            protocol.INTERPRETER,
            lambda inputs: interpreter.run(function, inputs),
            lambda inputs: interpreter.run(function, _widened(inputs), rounds=False),
        )
    ]
    if is_scheduled and len(module.functions) == 1:
        found.append(Reference("the unscheduled function", unscheduled))
    return found
