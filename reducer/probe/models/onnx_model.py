"""Check an ONNX model, find its values, and describe its graph as plain data."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .. import events, protocol
from ..model import Exposed, Model, Operation, traits_of
from ..shared import graphs, values
from . import onnx_graph, onnx_running
from .literals import describe
from .onnx_names import Renamer

_EVALUATED_UP_TO = 1 << 20  # elements; the reference evaluator is slow, and shape inference mostly suffices
_OWN_INITIALIZERS = 4  # the first IR version in which an initializer need not also be an input


class OnnxModel(Model):
    """The input of `from_onnx`, with the shapes that the script gave for it. The script's proto is never changed."""

    def __init__(self, proto: Any, shapes: dict[str, Any]) -> None:
        self._onnx: Any = importlib.import_module("onnx")
        self.proto, self.shapes = proto, shapes

    def operators(self) -> list[str]:
        """In graph order, with those of subgraphs and local functions."""
        holders = (self.proto.graph, *self.proto.functions)
        return [node.op_type for holder in holders for node in onnx_graph.all_nodes(holder)]

    def traits(self) -> set[str]:
        found = set()
        for node in onnx_graph.all_nodes(self.proto.graph):
            dtypes = [self.type_of(name).dtype for name in node.input[:1]]
            found |= traits_of(node.op_type, (each.name for each in node.attribute), dtypes)
        return found

    def text(self) -> str:
        graph = self.proto.graph
        constants = [each if len(each.raw_data) < 1024 else each.dims for each in graph.initializer]
        return str([*self.proto.opset_import, *graph.input, *graph.node, *constants])

    def input_types(self, function: str) -> list[values.Value]:
        return [self.stated_types[name] for name in onnx_running.input_names(self.proto)]

    def type_of(self, name: str) -> values.Value:
        """Return the type of one of the model's values, as far as shape inference knows it."""
        return self.stated_types.get(name, values.Value())

    def can_run(self, inputs: list[Any]) -> bool:
        return onnx_running.can_run(self.proto, inputs)

    def operations(self, inputs: list[Any]) -> Iterator[Operation]:
        known = onnx_running.intermediates(self.proto, inputs)
        for node in self.proto.graph.node:
            yield node.op_type, [known.get(name) for name in node.input]

    def exposed(self, inputs: list[Any]) -> Exposed:
        proto, names = onnx_running.exposed(self.proto)
        inputs = inputs[: len(onnx_running.input_names(proto))]
        shapes = {name: list(array.shape) for name, array in zip(onnx_running.input_names(proto), inputs)}
        module = sys.modules["tvm.relax.frontend.onnx"].from_onnx(proto, shape_dict=shapes)
        return module, names, inputs, onnx_running.evaluate(proto, inputs)

    def _weights(self) -> list[Any]:
        return [tensor for tensor in self.proto.graph.initializer if onnx_graph.is_large(tensor)]

    def _light(self) -> Any:
        """A copy whose large weights are its last inputs, since ONNX's tools refuse a proto of more than 2 GB."""
        given, light = self.proto.graph, self._onnx.ModelProto(ir_version=self.proto.ir_version)
        light.opset_import.extend(self.proto.opset_import)
        light.functions.extend(self.proto.functions)
        light.graph.name = given.name
        for part in ("node", "output", "value_info", "sparse_initializer"):
            getattr(light.graph, part).extend(getattr(given, part))
        light.graph.initializer.extend(tensor for tensor in given.initializer if not onnx_graph.is_large(tensor))
        weights = {tensor.name: tensor for tensor in self._weights()}
        light.graph.input.extend(info for info in given.input if info.name not in weights)
        for name, tensor in weights.items():
            light.graph.input.append(self._onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
        return light

    def _types(self, proto: Any) -> dict[str, values.Value]:
        """Of every value, in subgraphs too."""
        main = self._onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
        inner = [graph for node in onnx_graph.all_nodes(main) for graph in onnx_graph.subgraphs(node)]
        types = {}
        for graph in (*inner, main):
            for info in (*graph.value_info, *graph.output):
                types[info.name] = _without_invented_names(onnx_graph.type_of(info.type))
            types.update({info.name: onnx_graph.type_of(info.type) for info in graph.input})
        return types

    @functools.cached_property
    def stated_types(self) -> dict[str, values.Value]:
        """By shape inference, with the shapes that TVM was given."""
        return self._types(self._with_given_shapes())

    def _evaluate(self, proto: Any, inputs: list[Any]) -> dict[str, Any]:
        values = onnx_running.intermediates(proto, inputs)
        return {name: value for name, value in values.items() if hasattr(value, "dtype")}

    def check(self) -> None:
        """Raise if the model is invalid; otherwise report the type of each value."""
        light = self._light()
        self._onnx.checker.check_model(light, full_check=True)
        types = self._types(light)
        for tensor in light.graph.initializer:
            types[tensor.name] = describe(self._onnx.numpy_helper.to_array(tensor))
        self._add_examples(light, types)
        events.report_values({light.graph.name: types})

    def _add_examples(self, proto: Any, types: dict[str, values.Value]) -> None:
        """Shapes that inference cannot find, and the indices that a graph computes, come from a trial run."""
        inputs = [types[name] for name in onnx_running.input_names(proto)]
        shapes = [[size if isinstance(size, int) and size >= 0 else 2 for size in each.shape or ()] for each in inputs]
        if sum(map(math.prod, shapes)) > _EVALUATED_UP_TO or not all(value.is_tensor for value in inputs):
            return
        if any(node.op_type == "Loop" and not node.input[0] for node in onnx_graph.all_nodes(proto.graph)):
            return  # with no trip count, it may never end on our inputs
        static = shapes == [list(value.shape or ()) for value in inputs]
        arrays = {}
        # The evaluator lacks some operators, and others reject ones, with errors of any type. Inference then stands.
        with contextlib.suppress(Exception):
            ones = [sys.modules["numpy"].ones(shape, value.dtype) for shape, value in zip(shapes, inputs)]
            arrays = self._evaluate(proto, ones)
        is_other_rank = any(
            name in arrays and value.is_tensor and len(value.shape or ()) != arrays[name].ndim
            for name, value in types.items()
        )
        if (not arrays or is_other_rank) and static and all("float" in value.dtype for value in inputs):
            ones = [sys.modules["numpy"].ones(shape, value.dtype) for shape, value in zip(shapes, inputs)]
            if not onnx_running.can_run(proto, ones):
                events.emit(protocol.Hazards(None, (protocol.Hazard(protocol.CANNOT_RUN),)))
        for name, array in arrays.items():
            known = types.get(name, values.Value())
            if array.dtype.kind != "U" and (static or not known.is_tensor):
                types[name] = describe(array)

    def _with_given_shapes(self) -> Any:
        proto = self._light()
        given = {name for name in onnx_running.input_names(proto) if name in self.shapes}
        for info in proto.graph.input:
            if info.name in given:
                sizes = [_size(size) for size in self.shapes[info.name]]
                info.type.CopyFrom(self._onnx.helper.make_tensor_type_proto(info.type.tensor_type.elem_type, sizes))
        return proto

    def _normalised(self, renamer: Renamer) -> tuple[Any, dict[str, Any]]:
        """A light copy with plain names and the shapes given to TVM; and its large weights, by those names."""
        proto = self._with_given_shapes()
        names = renamer.model(proto)
        return proto, {names[tensor.name]: tensor for tensor in self._weights()}

    def written(self) -> graphs.OnnxGraph:
        proto, weights = self._normalised(renamer := Renamer())
        graph = onnx_graph.graph_of(proto.graph)
        outputs = graph.outputs
        if not all(value.is_tensor for _, value in outputs):
            types = self._types(proto)
            self._add_examples(proto, types)
            outputs = tuple((name, types[name]) for name, _ in outputs)
        return replace(
            graph,
            header=onnx_graph.header(f"ir_version: {max(proto.ir_version, _OWN_INITIALIZERS)}", proto.opset_import),
            inputs={name: value for name, value in graph.inputs.items() if name not in weights},
            outputs=outputs,
            constants={**graph.constants, **{name: onnx_graph.tensor_of(each) for name, each in weights.items()}},
            places=renamer.places,
            variables=renamer.variables,
            functions=tuple(map(onnx_graph.function_of, proto.functions)),
        )

    def store_values(self, function: str, inputs: list[Any]) -> None:
        proto, weights = self._normalised(Renamer())
        given = [
            *inputs[: len(onnx_running.input_names(self.proto))],
            *map(self._onnx.numpy_helper.to_array, weights.values()),
        ]
        for name, array in self._evaluate(proto, given).items():
            events.report_stored(name, describe(array, name))


def _size(size: Any) -> values.Size:
    """A shape given to TVM may hold TIR's integers and variables."""
    text = str(getattr(size, "value", getattr(size, "name", size)))
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def _without_invented_names(value: values.Value) -> values.Value:
    if value.shape is None:
        return value
    shape = (size if isinstance(size, int) else re.sub(r"^unk__\d+$|.*\W.*", "?", size) for size in value.shape)
    return replace(value, shape=tuple(shape))
