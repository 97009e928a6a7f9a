"""Translate between an ONNX model and equivalent Python functions, which strategies edit like any others.

<ir_version: 9, opset_import: ["" : 18]>            @onnx_graph('<ir_version: 9, ...>')
g (float[2] x) => (float[?] y)                      def g(x: tensor('float', [2])) -> [tensor('float', ['?'])]:
<int64[1] k = {1}> {                                    k: tensor('int64', [1]) = [1]
    y = Op <axis = 0> (x, k)                            y = op.Op(x, k, axis=0)
}                                                       return y

Local functions follow the graph, in the same form. Any other type than a tensor's is a string. An attribute is a
literal, `tensor(type, shape, words)`, a `Subgraph`, or else `verbatim(kind, value, reference)`.
"""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from strategies.core.syntax import assigned_name, callee, dotted, elements, find, string, value_of
from strategies.onnx.parser import kind_of, parse_model
from strategies.onnx.printer import ELEMENT_TYPES, model_text
from strategies.shared.graphs import ONNX_DTYPES, OnnxAttribute, OnnxGraph, OnnxNode, OnnxTensor
from strategies.shared.values import Size, Value

_WORDS_PER_ELEMENT = {"int4": 0.5, "uint4": 0.5, "float4_e2m1fn": 0.5, "int2": 0.25, "uint2": 0.25}
_WORDS_PER_ELEMENT |= {"complex64": 2, "complex128": 2}


class Subgraph(ast.expr):
    """A branch or a loop's body. It lies within its node, which therefore reads every value that the body reads."""

    _fields = ("function",)
    function: ast.FunctionDef


def annotation(dtype: str, shape: Sequence[Size]) -> str:
    return f"tensor({ELEMENT_TYPES.get(dtype, dtype)!r}, {list(shape)})"


def type_annotation(value: Value) -> str:
    return repr(value.text) if value.shape is None else annotation(value.dtype, value.shape)


def read(text: str) -> list[ast.stmt]:
    """Raises ValueError or SyntaxError for any other text than a model."""
    model = parse_model(text)
    return [_function(each) for each in (model, *model.functions)]


def _function(graph: OnnxGraph) -> ast.FunctionDef:
    parameters = ", ".join(f"{name}: {type_annotation(value)}" for name, value in graph.inputs.items())
    results = ", ".join(type_annotation(value) for _, value in graph.outputs)
    lines = [f"{name}: {type_annotation(each.value)} = {_contents(each)}" for name, each in graph.constants.items()]
    for node in graph.nodes:
        given = [*(name or "None" for name in node.inputs), *map(_keyword, node.attributes)]
        lines.append(f"{', '.join(node.outputs)} = op.{node.operator}({', '.join(given)})")
    lines.append(f"return {', '.join(name for name, _ in graph.outputs)}")
    taken = [repr(each.name) for each in graph.attributes if not each.kind]
    taken += [_keyword(each) for each in graph.attributes if each.kind]
    decorator = f"@onnx_graph({', '.join([repr(graph.header), *taken])})\n" if graph.header else ""
    (function,) = ast.parse("\n    ".join([f"{decorator}def f({parameters}) -> [{results}]:", *lines])).body
    assert isinstance(function, ast.FunctionDef)
    function.name = graph.name
    for node, statement in zip(graph.nodes, function.body[len(graph.constants) :]):
        if any(each.kind == "graph" for each in node.attributes):
            _attach_subgraphs(node, statement)
    return function


def _attach_subgraphs(node: OnnxNode, statement: ast.stmt) -> None:
    for attribute, given in zip(node.attributes, find(statement, ast.keyword)):
        if isinstance(attribute.value, OnnxGraph):
            given.value = subgraph = Subgraph()
            subgraph.function = _function(attribute.value)


def _literal(item: Any) -> str:
    """Python has no literal for a NaN or an infinity, so these become strings."""
    if isinstance(item, tuple):
        return f"[{', '.join(map(_literal, item))}]"
    if isinstance(item, OnnxTensor | OnnxGraph):
        raise ValueError("a list of tensors or of graphs")
    return repr(str(item)) if isinstance(item, float) and not math.isfinite(item) else repr(item)


def _word_count(value: Value) -> int:
    return math.ceil(math.prod(map(int, value.shape or ())) * _WORDS_PER_ELEMENT.get(value.dtype, 1))


def _contents(tensor: OnnxTensor) -> str:
    if len(tensor.words or ()) != _word_count(tensor.value):
        raise ValueError("a constant whose contents do not fit its shape")
    return _literal(tensor.words)


def _keyword(attribute: OnnxAttribute) -> str:
    name, kind, value = attribute.name, attribute.kind, attribute.value
    if isinstance(value, OnnxGraph):
        return f"{name}=..."
    if isinstance(value, OnnxTensor):
        return f"{name}={type_annotation(value.value).removesuffix(')')}, {_contents(value)})"
    items = value if isinstance(value, tuple) else (value,)
    finite = all(math.isfinite(item) for item in items if isinstance(item, float))
    if items and finite and not attribute.reference and kind == kind_of(value):
        return f"{name}={_literal(value)}"
    return f"{name}=verbatim({kind!r}, {_literal(value)}, {attribute.reference!r})"


def write(body: list[ast.stmt]) -> str:
    """Raises ValueError where an edit has left something that ONNX has no text for."""
    try:
        model, *functions = map(_graph, body)
        assert "ir_version" in model.header
        return model_text(replace(model, functions=tuple(functions)))
    except (AssertionError, IndexError, KeyError, TypeError) as error:
        raise ValueError("no longer an ONNX model") from error


def _graph(function: ast.AST | None) -> OnnxGraph:
    assert isinstance(function, ast.FunctionDef) and function.returns
    returned = function.body[-1]
    assert isinstance(returned, ast.Return) and returned.value
    results = zip(elements(returned.value), elements(function.returns), strict=True)
    constants = [each for each in function.body if isinstance(each, ast.AnnAssign)]
    graph = OnnxGraph(
        header="",
        inputs={each.arg: _type(each.annotation) for each in function.args.args},
        outputs=tuple((_name(name), _type(kind)) for name, kind in results),
        constants={assigned_name(each): _tensor(_type(each.annotation), each.value) for each in constants},
        nodes=tuple(_node(each) for each in function.body[:-1] if not isinstance(each, ast.AnnAssign)),
        name=function.name,
    )
    if not function.decorator_list:
        return graph
    (decorator,) = function.decorator_list
    assert isinstance(decorator, ast.Call)
    header, *required = map(ast.literal_eval, decorator.args)
    attributes = (*(OnnxAttribute(name, "") for name in required), *map(_attribute, decorator.keywords))
    return replace(graph, header=header, attributes=attributes)


def read_type(node: ast.expr | None) -> tuple[str, list[Size]]:
    assert isinstance(node, ast.Call)
    name, shape = map(ast.literal_eval, node.args[:2])
    return ONNX_DTYPES.get(name, name), list(shape)


def _type(node: ast.expr | None) -> Value:
    if (text := string(node)) is not None:
        return Value(text=text)
    dtype, shape = read_type(node)
    return Value(tuple(shape), dtype)


def _name(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and node.value is None:
        return ""
    assert isinstance(node, ast.Name)
    return node.id


def _tensor(value: Value, data: ast.expr | None) -> OnnxTensor:
    """The data follows the shape, so that an edit need only change one of them."""
    assert data is not None and value.shape is not None
    words = ast.literal_eval(data)
    if value.dtype != "object":
        words = [float(word) if isinstance(word, str) else word for word in words]
    return OnnxTensor(value, tuple(itertools.islice(itertools.cycle(words), _word_count(value))))


def _node(statement: ast.stmt) -> OnnxNode:
    call = value_of(statement)
    assert isinstance(statement, ast.Assign) and isinstance(call, ast.Call) and dotted(call).startswith("op.")
    inputs, outputs = tuple(map(_name, call.args)), tuple(map(_name, elements(statement.targets[0])))
    return OnnxNode(dotted(call).removeprefix("op."), inputs, outputs, tuple(map(_attribute, call.keywords)))


def _attribute(given: ast.keyword) -> OnnxAttribute:
    name, node = given.arg or "", given.value
    if isinstance(node, Subgraph):
        return OnnxAttribute(name, "graph", _graph(node.function))
    if isinstance(node, ast.Call) and callee(node) == "tensor":
        return OnnxAttribute(name, "tensor", _tensor(_type(node), node.args[2]))
    if isinstance(node, ast.Call):
        kind, value, reference = map(_evaluated, node.args)
        return OnnxAttribute(name, kind, value, reference)
    return OnnxAttribute(name, kind_of(value := _evaluated(node)), value)


def _evaluated(node: ast.expr) -> Any:
    value = ast.literal_eval(node)
    return tuple(value) if isinstance(value, list) else value
