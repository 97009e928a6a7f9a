"""Run an ONNX model without TVM."""

from __future__ import annotations

import contextlib
import copy
import importlib
import sys
from typing import Any

# The evaluator gives these only the meaning that they have had since this opset.
_TRUSTED_SINCE = {"BatchNormalization": 14, "Softmax": 13, "LogSoftmax": 13, "Hardmax": 13}
_NARROW = (1, 10, 16)  # FLOAT, FLOAT16 and BFLOAT16
_DOUBLE = 11


def input_names(proto: Any) -> list[str]:
    constants = {tensor.name for tensor in proto.graph.initializer}
    return [info.name for info in proto.graph.input if info.name not in constants]


def evaluate(proto: Any, inputs: list[Any]) -> list[Any]:
    return evaluate_as_it_is(converted(proto), inputs)


def evaluate_as_it_is(proto: Any, inputs: list[Any]) -> list[Any]:
    return list(_run_evaluator(proto, inputs))


def _run_evaluator(proto: Any, inputs: list[Any], **options: bool) -> Any:
    with sys.modules["numpy"].errstate(all="ignore"):
        evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator(proto)
        return evaluator.run(None, dict(zip(input_names(proto), inputs)), **options)


def session(proto: Any) -> Any:
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])


def run(proto: Any, inputs: list[Any]) -> list[Any]:
    """Run a model in onnxruntime, or in the evaluator where that is missing or lacks a kernel."""
    with contextlib.suppress(Exception):  # it has errors of its own
        return list(session(proto).run(None, dict(zip(input_names(proto), inputs))))
    return evaluate(proto, inputs)


def can_run(proto: Any, inputs: list[Any]) -> bool:
    """The checker passes many a model that no runtime can run."""
    with contextlib.suppress(Exception):  # each has its own errors
        return _has_declared_ranks(proto, evaluate_as_it_is(proto, inputs))
    with contextlib.suppress(Exception):
        return _has_declared_ranks(proto, session(proto).run(None, dict(zip(input_names(proto), inputs))))
    return False


def _has_declared_ranks(proto: Any, outputs: list[Any]) -> bool:
    """A runtime may broadcast where the standard does not allow it."""
    kinds = (info.type.tensor_type for info in proto.graph.output)
    return all(len(kind.shape.dim) == each.ndim for kind, each in zip(kinds, outputs) if kind.HasField("shape"))


def intermediates(proto: Any, inputs: list[Any]) -> dict[str, Any]:
    return dict(_run_evaluator(proto, inputs, intermediate=True))


def converted(proto: Any) -> Any:
    version = max((each.version for each in proto.opset_import if each.domain in ("", "ai.onnx")), default=0)
    needed = max((_TRUSTED_SINCE.get(node.op_type, 0) for node in proto.graph.node), default=0)
    if version >= needed:
        return proto
    return importlib.import_module("onnx.version_converter").convert_version(proto, needed)


def widened(proto: Any) -> Any:
    """The model in float64."""
    helper, proto = sys.modules["onnx"].numpy_helper, copy.deepcopy(proto)
    attributes = [each for node in proto.graph.node for each in node.attribute]
    for tensor in (*proto.graph.initializer, *(each.t for each in attributes if each.HasField("t"))):
        if tensor.data_type in _NARROW:
            tensor.CopyFrom(helper.from_array(helper.to_array(tensor).astype("float64"), tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i in _NARROW:
            attribute.i = _DOUBLE
    for info in (*proto.graph.input, *proto.graph.value_info, *proto.graph.output):
        if info.type.tensor_type.elem_type in _NARROW:
            info.type.tensor_type.elem_type = _DOUBLE
    return proto


def exposed(proto: Any) -> tuple[Any, list[str]]:
    """The model with the first result of every node as its outputs, and the operator of each."""
    onnx = sys.modules["onnx"]
    with contextlib.suppress(onnx.shape_inference.InferenceError):
        proto = onnx.shape_inference.infer_shapes(proto)
    proto = copy.deepcopy(proto)
    known = {info.name: copy.deepcopy(info) for info in (*proto.graph.value_info, *proto.graph.output)}
    nodes = [node for node in proto.graph.node if node.op_type != "Constant" and node.output[0] in known]
    del proto.graph.output[:]
    proto.graph.output.extend(known[node.output[0]] for node in nodes)
    return proto, [node.op_type for node in nodes]
