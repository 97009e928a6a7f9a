"""Of a model that gives a wrong result: the first operator whose result is wrong, or the pass that makes it so."""

from __future__ import annotations

import itertools
import sys
from typing import Any

from .. import arrays, versions
from ..chains import Execution
from ..models import onnx_running
from ..models.literals import as_array, leaves
from ..models.onnx_model import OnnxModel
from ..models.relax_model import RelaxModel
from ..models.torch_model import ExportedModel


def culprit(execution: Execution, expected_outputs: list[Any]) -> str:
    """The model is built again with every value as an output. Empty where none of those is wrong."""
    model = execution.model
    if isinstance(model, (OnnxModel, ExportedModel)):
        model = execution.link.model  # as TVM was given it, where the script has mended it
    if isinstance(model, RelaxModel) and (guilty := _first_wrong_pass(execution, expected_outputs)):
        return guilty
    operators = set(model.operators()) - {"Constant"}
    if len(operators) == 1:
        return str(operators.pop())
    if isinstance(model, OnnxModel):
        return _first_wrong(*_exposed_onnx(model, execution.inputs))
    return _first_wrong(*_exposed_torch(model.program, execution.inputs)) if isinstance(model, ExportedModel) else ""


def first_wrong_converted(execution: Execution) -> str:
    """Among the operators that the converters get, into which the PyTorch importer has first decomposed the model."""
    model = execution.model
    if isinstance(model, ExportedModel):
        return _first_wrong(*_exposed_torch(model.program.run_decompositions(), execution.inputs))
    return culprit(execution, [])


def _first_wrong(module: Any, names: list[str], inputs: list[Any], expected: list[Any]) -> str:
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


def _exposed_onnx(model: OnnxModel, given: list[Any]) -> tuple[Any, list[str], list[Any], list[Any]]:
    proto, names = onnx_running.exposed(model.proto)
    inputs = given[: len(onnx_running.input_names(proto))]
    shapes = {name: list(array.shape) for name, array in zip(onnx_running.input_names(proto), inputs)}
    module = sys.modules["tvm.relax.frontend.onnx"].from_onnx(proto, shape_dict=shapes)
    return module, names, inputs, onnx_running.evaluate(proto, inputs)


def _exposed_torch(program: Any, given: list[Any]) -> tuple[Any, list[str], list[Any], list[Any]]:
    torch, graph = sys.modules["torch"], program.module()
    names: list[str] = []
    examples = torch.utils._pytree.tree_leaves(program.example_inputs)
    inputs = given[: sum(map(torch.is_tensor, examples))]

    def forward(_self: Any, *tensors: Any) -> tuple[Any, ...]:
        remaining, interpreter = iter(tensors), torch.fx.Interpreter(graph, garbage_collect_values=False)
        interpreter.run(*(next(remaining) if torch.is_tensor(e) else e for e in examples), enable_io_processing=False)
        found = {n: v for n, v in interpreter.env.items() if n.op == "call_function" and torch.is_tensor(v)}
        names[:] = [node.target.__name__.partition(".")[0] for node in found]
        return tuple(found.values())

    exposed = type("Exposed", (torch.nn.Module,), {"forward": forward})()
    exposed.graph_module = graph
    with torch.no_grad():
        expected = [as_array(each).copy() for each in exposed(*map(torch.tensor, inputs))]
        again = torch.export.export(exposed, tuple(map(torch.tensor, inputs)))
    return sys.modules["tvm.relax.frontend.torch"].from_exported_program(again), names, inputs, expected
