"""What a driver has to know of an ONNX file: its inputs, outputs and operators, but not its weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs.models.protobuf import DecodeError, Message

# The numbers of types and fields are those of onnx.proto, which never change.
_DTYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 8: "string", 9: "bool",
    10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64", 15: "complex128", 16: "bfloat16",
    17: "float8_e4m3fn", 18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz", 21: "uint4", 22: "int4",
    23: "float4_e2m1fn", 24: "float8_e8m0fnu", 25: "uint2", 26: "int2",
}  # fmt: skip
_KINDS = {1: "tensor", 4: "sequence", 5: "map", 8: "sparse tensor", 9: "optional value"}
_MODEL_GRAPH, _MODEL_OPSETS, _OPSET_DOMAIN, _OPSET_VERSION = 7, 8, 1, 2
_GRAPH_NODES, _GRAPH_INITIALIZERS, _GRAPH_INPUTS, _GRAPH_OUTPUTS, _GRAPH_VALUES = 1, 5, 11, 12, 13
_NODE_INPUTS, _NODE_OUTPUTS, _NODE_OPERATOR, _NODE_ATTRIBUTES = 1, 2, 4, 5
_ATTRIBUTE_NAME, _ATTRIBUTE_INTEGER, _ATTRIBUTE_TENSOR, _ATTRIBUTE_GRAPH = 1, 3, 5, 6
_TENSOR_DIMS, _TENSOR_DTYPE, _TENSOR_NAME, _TENSOR_EXTERNAL, _ENTRY_KEY, _ENTRY_VALUE = 1, 2, 8, 13, 1, 2
_VALUE_NAME, _VALUE_TYPE, _TYPE_TENSOR, _TYPE_DTYPE, _TYPE_SHAPE = 1, 2, 1, 1, 2
_SHAPE_DIMS, _DIM_SIZE, _DIM_NAME = 1, 1, 2


@dataclass(frozen=True)
class ValueInfo:
    """A dimension is a size, or the name of a symbol, or "" where it has neither. Some exporters write -1 for that."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]
    kind: str = "tensor"

    def accepts(self, other: ValueInfo) -> bool:
        if (self.dtype, len(self.shape)) != (other.dtype, len(other.shape)):
            return False
        return all(isinstance(mine, str) or mine < 0 or mine == its for mine, its in zip(self.shape, other.shape))

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(str(size) or '?' for size in self.shape)}]"


@dataclass(frozen=True)
class NodeInfo:
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    integers: dict[str, int] = field(default_factory=dict)  # its attributes of that type


@dataclass(frozen=True)
class ModelOutline:
    """`nodes` includes those of subgraphs, each before its users. `inputs` leaves out the initializers."""

    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    nodes: list[NodeInfo]
    declared: dict[str, ValueInfo]  # every value whose type the file states
    opset: int
    external_files: list[str]


def of_model(path: Path) -> ModelOutline:
    try:
        model = Message.from_file(path)
        if not model.has(_MODEL_GRAPH):
            raise DecodeError("the file holds no graph")
        return _outline(model)
    except (DecodeError, RecursionError) as error:
        raise BadInputError(f"{path}: not a valid model: {type(error).__name__}: {error}.") from error


def of_tensor(path: Path) -> ValueInfo:
    try:
        return _tensor(Message.from_file(path))
    except DecodeError as error:
        raise BadInputError(f"{path}: not a valid tensor: {error}.") from error


def _outline(model: Message) -> ModelOutline:
    graph = model.message(_MODEL_GRAPH)
    nodes = list(_nodes(graph))
    constants = {tensor.name: tensor for tensor in map(_tensor, graph.messages(_GRAPH_INITIALIZERS))}
    inputs = [value for value in map(_value, graph.messages(_GRAPH_INPUTS)) if value.name not in constants]
    declared = {value.name: value for value in [*map(_value, graph.messages(_GRAPH_VALUES)), *inputs]}
    opsets = {each.string(_OPSET_DOMAIN): each.integer(_OPSET_VERSION) for each in model.messages(_MODEL_OPSETS)}
    return ModelOutline(
        inputs=inputs,
        outputs=[_value(each) for each in graph.messages(_GRAPH_OUTPUTS)],
        nodes=[_node(each) for each in nodes],
        declared=declared | constants,
        opset=opsets.get("") or opsets.get("ai.onnx", 0),
        external_files=_external_files(graph, nodes),
    )


def _nodes(graph: Message) -> Iterator[Message]:
    for node in graph.messages(_GRAPH_NODES):
        for attribute in node.messages(_NODE_ATTRIBUTES):
            yield from _nodes(attribute.message(_ATTRIBUTE_GRAPH))
        yield node


def _external_files(graph: Message, nodes: list[Message]) -> list[str]:
    tensors = graph.messages(_GRAPH_INITIALIZERS)
    for node in nodes:
        for attribute in node.messages(_NODE_ATTRIBUTES):
            tensors += attribute.messages(_ATTRIBUTE_TENSOR)
            tensors += attribute.message(_ATTRIBUTE_GRAPH).messages(_GRAPH_INITIALIZERS)
    entries = [entry for tensor in tensors for entry in tensor.messages(_TENSOR_EXTERNAL)]
    return sorted({entry.string(_ENTRY_VALUE) for entry in entries if entry.string(_ENTRY_KEY) == "location"})


def _node(node: Message) -> NodeInfo:
    attributes = [each for each in node.messages(_NODE_ATTRIBUTES) if each.has(_ATTRIBUTE_INTEGER)]
    integers = {each.string(_ATTRIBUTE_NAME): each.integer(_ATTRIBUTE_INTEGER) for each in attributes}
    inputs, outputs = tuple(node.strings(_NODE_INPUTS)), tuple(node.strings(_NODE_OUTPUTS))
    return NodeInfo(node.string(_NODE_OPERATOR), inputs, outputs, integers)


def _tensor(tensor: Message) -> ValueInfo:
    dtype = _DTYPES.get(tensor.integer(_TENSOR_DTYPE), "unknown")
    return ValueInfo(tensor.string(_TENSOR_NAME), dtype, tuple(tensor.integers(_TENSOR_DIMS)))


def _value(value: Message) -> ValueInfo:
    written = value.message(_VALUE_TYPE)
    kind = next((name for number, name in _KINDS.items() if written.has(number)), "value of no type")
    tensor = written.message(_TYPE_TENSOR)
    dims = tensor.message(_TYPE_SHAPE).messages(_SHAPE_DIMS)
    shape = tuple(dim.integer(_DIM_SIZE) if dim.has(_DIM_SIZE) else dim.string(_DIM_NAME) for dim in dims)
    return ValueInfo(value.string(_VALUE_NAME), _DTYPES.get(tensor.integer(_TYPE_DTYPE), "unknown"), shape, kind)
