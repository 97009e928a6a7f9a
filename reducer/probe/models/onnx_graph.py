"""Describe ONNX's protocol buffers as the plain data of `graphs.OnnxGraph`."""

from __future__ import annotations

import importlib
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..shared import graphs, values
from .literals import UnwritableError, describe

MOST_ELEMENTS = 4096  # of a constant that is written out
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)


def _onnx() -> Any:
    return importlib.import_module("onnx")


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for inner in subgraphs(node):
            yield from all_nodes(inner)


def is_large(tensor: Any) -> bool:
    return bool(math.prod(tensor.dims) > MOST_ELEMENTS)


def _element(number: int) -> str:
    return str(_onnx().TensorProto.DataType.Name(number)).lower()


def _dtype(number: int) -> str:
    if _element(number) not in graphs.ONNX_DTYPES:
        raise UnwritableError(f"the ONNX element type {_element(number)} is not known")
    return graphs.ONNX_DTYPES[_element(number)]


def _shape(tensor: Any) -> tuple[values.Size, ...]:
    return tuple(dim.dim_value if dim.HasField("dim_value") else dim.dim_param or "?" for dim in tensor.shape.dim)


def type_of(kind: Any) -> values.Value:
    tensor = kind.tensor_type
    if tensor.elem_type and tensor.HasField("shape"):
        return values.Value(_shape(tensor), _dtype(tensor.elem_type))
    return values.Value(text=_type_text(kind))


def _type_text(kind: Any) -> str:
    """Empty where any part of the type is unknown."""
    which = kind.WhichOneof("value")
    if which in ("sequence_type", "optional_type"):
        inner = _type_text(getattr(kind, which).elem_type)
        return inner and f"{'seq' if which == 'sequence_type' else 'optional'}({inner})"
    if which == "map_type":
        inner = _type_text(kind.map_type.value_type)
        return inner and f"map({_element(kind.map_type.key_type)}, {inner})"
    if which not in ("tensor_type", "sparse_tensor_type") or not getattr(kind, which).elem_type:
        return ""
    tensor = getattr(kind, which)
    sizes = [str(size) if re.fullmatch(r"\w+", str(size)) else "?" for size in _shape(tensor)]
    text = _element(tensor.elem_type) + (f"[{', '.join(sizes)}]" if sizes or not tensor.HasField("shape") else "")
    return text if which == "tensor_type" else f"sparse_tensor({text})"


def tensor_of(tensor: Any, whole: bool = False) -> graphs.OnnxTensor:
    value = values.Value(tuple(tensor.dims), _dtype(tensor.data_type))
    if is_large(tensor):
        return graphs.OnnxTensor(value, _words(tensor, value.dtype) if whole else None)
    data = describe(_onnx().numpy_helper.to_array(tensor), with_data=True).data
    return graphs.OnnxTensor(replace(value, data=data), _words(tensor, value.dtype))


def _words(tensor: Any, dtype: str) -> tuple[float | str, ...]:
    numpy = sys.modules["numpy"]
    if not tensor.raw_data:
        words = list(getattr(tensor, _onnx().helper.tensor_dtype_to_field(tensor.data_type)))
    elif dtype.startswith("float6_"):  # packed only in raw form
        words = _onnx().numpy_helper.to_array(tensor).view("uint8").ravel().tolist()
    else:
        plain = dtype if re.fullmatch(r"u?int(8|16|32|64)|float(32|64)", dtype) else "uint8"
        stored = {"float16": "uint16", "bfloat16": "uint16", "complex64": "float32", "complex128": "float64"}
        words = numpy.frombuffer(tensor.raw_data, stored.get(dtype, plain)).tolist()
    return tuple(words if dtype in ("float64", "complex128") else map(_scalar, words))


def _scalar(item: Any) -> float | str:
    if isinstance(item, bytes):
        if not re.fullmatch(r"[^\0\n\r\ufffd]*", text := item.decode(errors="replace")):
            raise UnwritableError("the model holds a string that is not one line of UTF-8")
        return text
    # The shortest digits that give the same float32.
    return float(str(sys.modules["numpy"].float32(item))) if isinstance(item, float) else int(item)


def _attribute(attribute: Any, whole: bool) -> graphs.OnnxAttribute:
    kind = str(_onnx().AttributeProto.AttributeType.Name(attribute.type)).lower()
    if attribute.ref_attr_name:
        return graphs.OnnxAttribute(attribute.name, kind, reference=attribute.ref_attr_name)
    value: Any
    if kind == "graph":
        value = graph_of(attribute.g, whole)
    elif kind == "tensor":
        value = tensor_of(attribute.t, whole)
    elif kind == "type_proto":
        value = _type_text(attribute.tp)
    elif kind in ("ints", "floats", "strings"):
        value = tuple(map(_scalar, getattr(attribute, kind)))
    elif kind in ("int", "float", "string"):
        value = _scalar(getattr(attribute, kind[0]))
    else:
        raise UnwritableError(f"ONNX's text format has no form for the attribute {attribute.name}, of kind {kind}")
    return graphs.OnnxAttribute(attribute.name, kind, value)


def _node(node: Any, whole: bool) -> graphs.OnnxNode:
    operator = f"{node.domain}.{node.op_type}" if node.domain not in ("", "ai.onnx") else node.op_type
    overload = getattr(node, "overload", "")
    if overload or not _DOTTED.fullmatch(operator):
        raise UnwritableError(f"the operator {operator} is overloaded, or has a name that the text format cannot hold")
    # Only a Constant's value can become an input instead.
    attributes = (_attribute(each, whole or (each.HasField("t") and operator != "Constant")) for each in node.attribute)
    return graphs.OnnxNode(operator, tuple(node.input), tuple(node.output), tuple(attributes))


def graph_of(graph: Any, whole: bool = False) -> graphs.OnnxGraph:
    """With `whole`, even large constants are written out."""
    if graph.sparse_initializer:
        raise UnwritableError("ONNX's text format has no form for a sparse initializer")
    constants = {tensor.name: tensor_of(tensor, whole) for tensor in graph.initializer}
    return graphs.OnnxGraph(
        header="",
        inputs={info.name: type_of(info.type) for info in graph.input if info.name not in constants},
        outputs=tuple((info.name, type_of(info.type)) for info in graph.output),
        constants=constants,
        nodes=tuple(_node(node, whole) for node in graph.node),
        name=graph.name,
    )


def function_of(function: Any) -> graphs.OnnxGraph:
    required = (graphs.OnnxAttribute(name, "") for name in function.attribute)
    return graphs.OnnxGraph(
        header=header(f"domain: {json.dumps(function.domain)}", function.opset_import),
        inputs=dict.fromkeys(function.input, values.Value()),
        outputs=tuple((name, values.Value()) for name in function.output),
        constants={},
        nodes=tuple(_node(node, whole=True) for node in function.node),  # it cannot see the graph's inputs
        name=function.name,
        attributes=(*required, *(_attribute(each, whole=True) for each in function.attribute_proto)),
    )


def header(first: str, opsets: Iterable[Any]) -> str:
    imports = ", ".join(f"{json.dumps(opset.domain)} : {opset.version}" for opset in opsets)
    return f"<{first}, opset_import: [{imports}]>"
