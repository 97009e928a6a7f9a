"""Write a graph in ONNX's text format, one node a line."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from strategies.shared.graphs import ONNX_DTYPES, OnnxAttribute, OnnxGraph, OnnxNode, OnnxTensor
from strategies.shared.values import Size, Value

ELEMENT_TYPES = {dtype: name for name, dtype in ONNX_DTYPES.items()}
_WIDTH = 116


def model_text(model: OnnxGraph) -> str:
    return "\n".join([model.header, _graph(model), *map(_function, model.functions)])


def type_text(value: Value) -> str:
    if value.shape is None:
        return value.text
    name = ELEMENT_TYPES.get(value.dtype, value.dtype)
    return f"{name}[{', '.join(map(_size, value.shape))}]" if value.shape else name


def _size(size: Size) -> str:
    return str(size) if isinstance(size, int) or size == "?" or size.isidentifier() else _scalar(size)


def _scalar(item: float | str) -> str:
    if isinstance(item, str):
        return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return repr(item + 0 if isinstance(item, bool) else item)


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def _listed(items: Sequence[str], brackets: str) -> str:
    line = ", ".join(items)
    if len(line) > _WIDTH or "\n" in line:
        line = "\n" + _indented(",\n".join(items)) + "\n"
    return brackets[0] + line + brackets[1]


def _declared(values: Iterable[tuple[str, Value]]) -> str:
    return _listed([f"{type_text(value)} {name}".lstrip() for name, value in values], "()")


def _words(tensor: OnnxTensor) -> str:
    if tensor.words is None:
        raise ValueError("a constant without its contents")
    return "{" + ", ".join(map(_scalar, tensor.words)) + "}"


def _body(graph: OnnxGraph) -> str:
    constants = [f"{type_text(tensor.value)} {name} = {_words(tensor)}" for name, tensor in graph.constants.items()]
    table = f"\n{_listed(constants, '<>')}" if constants else ""
    nodes = "".join(f"{_indented(_node(node))}\n" for node in graph.nodes)
    return f"{_declared(graph.inputs.items())} => {_declared(graph.outputs)}{table} {{\n{nodes}}}"


def _graph(graph: OnnxGraph) -> str:
    return f"{graph.name} {_body(graph)}"


def _function(function: OnnxGraph) -> str:
    taken = [_attribute(each, typed=True) if each.kind else each.name for each in function.attributes]
    attributes = f"{_listed(taken, '<>')} " if taken else ""
    return f"{function.header}\n{function.name} {attributes}{_body(function)}"


def _node(node: OnnxNode) -> str:
    head = f"{', '.join(node.outputs)} = {node.operator}"
    operands = '("")' if node.inputs == ("",) else f"({', '.join(node.inputs)})"
    if not node.attributes:
        return head + operands
    attributes = _listed([_attribute(each) for each in node.attributes], "<>")
    return f"{head}{operands} {attributes}" if "\n" in attributes else f"{head} {attributes} {operands}"


def _attribute(attribute: OnnxAttribute, typed: bool = False) -> str:
    name, kind, value = attribute.name, attribute.kind, attribute.value
    if attribute.reference:
        return f"{name}: {kind} = @{attribute.reference}"
    if typed or value == () or kind not in ("int", "ints", "float", "floats", "string", "strings", "tensor", "graph"):
        name = f"{name}: {kind}"
    if isinstance(value, tuple):
        return f"{name} = [{', '.join(_item(kind.removesuffix('s'), item) for item in value)}]"
    return f"{name} = {_item(kind, value)}"


def _item(kind: str, item: Any) -> str:
    if isinstance(item, OnnxGraph):
        return _graph(item)
    if isinstance(item, OnnxTensor):
        return f"{type_text(item.value)} {_words(item)}"
    if kind == "type_proto":
        return str(item)
    return _scalar(float(item) if kind == "float" else item)
