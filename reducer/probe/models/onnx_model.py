"""Check an ONNX model, find its values, and describe its graph as plain data."""

from __future__ import annotations

import contextlib
import copy
import importlib
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

from .. import events
from ..shared import graphs, values
from .literals import Names, UnwritableError, describe

_EVALUATED_UP_TO = 1 << 20  # bytes; the reference evaluator is slow, and shape inference mostly suffices


class OnnxModel:
    def __init__(self, proto: Any, shapes: dict[str, Any]) -> None:
        self._onnx: Any = importlib.import_module("onnx")
        self.proto, self.shapes = proto, shapes

    def operators(self) -> list[str]:
        """In graph order, with those of subgraphs and local functions."""
        holders = (self.proto.graph, *self.proto.functions)
        return [node.op_type for holder in holders for node in _nodes(holder)]

    def _inputs(self, proto: Any) -> list[Any]:
        constants = {tensor.name for tensor in proto.graph.initializer}
        return [info for info in proto.graph.input if info.name not in constants]

    def _type(self, info: Any) -> values.Value:
        tensor = info.type.tensor_type
        if not tensor.elem_type or not tensor.HasField("shape"):
            return values.Value()
        shape = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or "?" for dim in tensor.shape.dim]
        shape = [size if isinstance(size, int) else re.sub(r"^unk__\d+$|.*\W.*", "?", size) for size in shape]
        return values.Value(tuple(shape), str(self._onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)))

    def _types(self, proto: Any) -> dict[str, values.Value]:
        graph = self._onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
        return {info.name: self._type(info) for info in (*graph.input, *graph.value_info, *graph.output)}

    def _evaluate(self, proto: Any, inputs: list[Any]) -> dict[str, Any]:
        feeds = {info.name: array for info, array in zip(self._inputs(proto), inputs)}
        with sys.modules["numpy"].errstate(all="ignore"):
            evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator(proto)
            values = evaluator.run(None, feeds, intermediate=True)
        return {name: value for name, value in values.items() if hasattr(value, "dtype")}

    def check(self) -> None:
        """Raise if the model is invalid; otherwise report the type of each value."""
        self._onnx.checker.check_model(self.proto, full_check=True)
        with contextlib.suppress(Exception):
            types = self._types(self.proto)
            if self.proto.ByteSize() < _EVALUATED_UP_TO:
                with contextlib.suppress(Exception):
                    self._add_examples(types)
            events.report_values({self.proto.graph.name: types})

    def _add_examples(self, types: dict[str, values.Value]) -> None:
        """Shapes that inference cannot find, and the indices that a graph computes, come from a trial run."""
        inputs = [types[info.name] for info in self._inputs(self.proto)]
        shapes = [[size if isinstance(size, int) else 2 for size in value.shape or ()] for value in inputs]
        if sum(map(math.prod, shapes)) > _EVALUATED_UP_TO:
            return
        static = shapes == [list(value.shape or ()) for value in inputs]
        ones = [sys.modules["numpy"].ones(shape, value.dtype) for shape, value in zip(shapes, inputs)]
        for name, array in self._evaluate(self.proto, ones).items():
            if static or not types.get(name, values.Value()).is_tensor:
                types[name] = describe(array)

    def _normalised(self) -> Any:
        """A copy with names that the text format accepts, no local functions, and the shapes given to TVM."""
        proto = copy.deepcopy(self.proto)
        if proto.functions:
            proto = importlib.import_module("onnx.inliner").inline_local_functions(proto)
        for info in self._inputs(proto):
            for dim, size in zip(info.type.tensor_type.shape.dim, self.shapes.get(info.name, ())):
                if isinstance(size, int):
                    dim.dim_value = size
        _rename(proto.graph, Names())
        return proto

    def written(self) -> graphs.OnnxGraph:
        proto, to_array = self._normalised(), self._onnx.numpy_helper.to_array
        constants = {tensor.name: to_array(tensor) for tensor in proto.graph.initializer}
        nodes = []
        for node in proto.graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                constants[node.output[0]] = to_array(node.attribute[0].t)
                continue
            attributes = f" <{', '.join(map(self._attribute, node.attribute))}>" if node.attribute else ""
            operator = f"{node.domain}.{node.op_type}" if node.domain not in ("", "ai.onnx") else node.op_type
            nodes.append(f"{', '.join(node.output)} = {operator}{attributes}({', '.join(node.input)})")
        types = self._types(proto)
        with contextlib.suppress(Exception):
            if not all(types[info.name].is_tensor for info in proto.graph.output):
                self._add_examples(types)
        opsets = ", ".join(f'"{opset.domain}" : {opset.version}' for opset in proto.opset_import)
        interface = {info.name: types[info.name] for info in (*self._inputs(proto), *proto.graph.output)}
        if not all(value.is_tensor for value in interface.values()):
            raise UnwritableError("an input or output that is not a tensor of known rank")
        return graphs.OnnxGraph(
            header=f"<ir_version: {proto.ir_version}, opset_import: [{opsets}]>",
            inputs={info.name: interface[info.name] for info in self._inputs(proto)},
            outputs={info.name: interface[info.name] for info in proto.graph.output},
            constants={name: describe(array, with_data=True) for name, array in constants.items()},
            nodes=tuple(nodes),
        )

    def _attribute(self, attribute: Any) -> str:
        value, numpy = self._onnx.helper.get_attribute_value(attribute), sys.modules["numpy"]

        def scalar(item: Any) -> str:
            if isinstance(item, bytes):
                return '"' + item.decode() + '"'
            return repr(float(str(numpy.float32(item)))) if isinstance(item, float) else str(int(item))

        if isinstance(value, (int, float, bytes)):
            return f"{attribute.name} = {scalar(value)}"
        if isinstance(value, list) and value and isinstance(value[0], (int, float, bytes)):
            return f"{attribute.name} = [{', '.join(map(scalar, value))}]"
        holder = self._onnx.helper.make_node("Holder", [], ["y"])
        holder.attribute.append(attribute)
        text = " ".join(importlib.import_module("onnx.printer").to_text(holder).split())
        return text[text.index("<") + 1 : text.rindex(">")] if text.endswith("()") else text[text.index("<") + 1 : -1]

    def outputs(self, inputs: list[Any]) -> list[Any]:
        feeds = {info.name: array for info, array in zip(self._inputs(self.proto), inputs)}
        if "onnxruntime" in sys.modules:
            return list(sys.modules["onnxruntime"].InferenceSession(self.proto.SerializeToString()).run(None, feeds))
        return list(importlib.import_module("onnx.reference").ReferenceEvaluator(self.proto).run(None, feeds))

    def store_values(self, _function: str, inputs: list[Any]) -> None:
        for name, array in self._evaluate(self._normalised(), inputs).items():
            events.report_stored(name, describe(array, name))


def _nodes(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g)


def _rename(graph: Any, names: Names) -> None:
    for named in (*graph.input, *graph.initializer, *graph.value_info, *graph.output):
        named.name = names(named.name, named.name)
    graph.name = "g"
    for node in graph.node:
        node.name = ""
        node.input[:] = [name and names(name, name) for name in node.input]
        node.output[:] = [names(name or object(), name or "unused") for name in _trimmed(node.output)]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, names)


def _trimmed(names: Any) -> list[str]:
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept
