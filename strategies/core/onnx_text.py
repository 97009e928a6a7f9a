"""Translate between ONNX's text format, as `write` lays it out, and an equivalent Python function.

<ir_version: 9, opset_import: ["" : 18]>            @onnx_graph('<ir_version: 9, ...>')
g (float[2] x) => (float[?] y)                      def g(x: tensor('float', [2])) -> [tensor('float', ['?'])]:
<int64[1] k = {1}> {                                    k: tensor('int64', [1]) = [1]
    y = Op <axis = 0> (x, k)                            y = op.Op(x, k, axis=0)
}                                                       return y
"""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Sequence

from strategies.core.syntax import assigned_name, callee, dotted, elements, value_of
from strategies.shared.values import Size

_NUMPY_NAMES = {"float32": "float", "float64": "double"}
_MODEL = re.compile(r"\s*(<[^\n]*>)\n(\w+) \(([^\n]*)\) => \(([^\n]*?)\)(?:\n<([^\n]*)>)? \{\n(.*?)\}\s*", re.S)
_TYPED = re.compile(r"(\w+)(?:\[([^\]]*)\])? (\w+)(?: = \{([^}]*)\})?")
_NODE = re.compile(r"\s*([\w, ]+) = ([\w.]+)(?: <(.*)> ?)?\(([\w, ]*)\)")
_PLAIN_ATTRIBUTE = re.compile(r'(\w+) = (\[[^\[\]{}]+\]|"[^"]*"|-?\d[\w.+-]*)')


def type_text(dtype: str, shape: Sequence[Size]) -> str:
    name = _NUMPY_NAMES.get(dtype, dtype)
    return f"{name}[{', '.join(map(str, shape))}]" if shape else name


def annotation(dtype: str, shape: Sequence[Size]) -> str:
    return f"tensor({_NUMPY_NAMES.get(dtype, dtype)!r}, {list(shape)})"


def _annotation(dtype: str, dims: str) -> str:
    return annotation(dtype, [int(size) if size.isdigit() else size for size in re.findall(r"[^,\s]+", dims)])


def read(text: str) -> list[ast.stmt]:
    """Raises ValueError for a text that is laid out in any other way."""
    model = _MODEL.fullmatch(text)
    if model is None:
        raise ValueError("not an ONNX model")
    header, name, inputs, outputs, constants, body = model.groups("")
    parameters = ", ".join(f"{name}: {_annotation(dtype, dims)}" for dtype, dims, name, _ in _TYPED.findall(inputs))
    results = {name: _annotation(dtype, dims) for dtype, dims, name, _ in _TYPED.findall(outputs)}
    lines = [
        f"{name}: {_annotation(dtype, dims)} = [{re.sub(r'(-?inf|nan)', _quoted, data)}]"
        for dtype, dims, name, data in _TYPED.findall(constants)
    ]
    lines += [_read_node(line) for line in body.splitlines() if line.strip()]
    lines.append(f"return {', '.join(results)}")
    head = f"@onnx_graph({header!r})\ndef {name}({parameters}) -> [{', '.join(results.values())}]:\n    "
    return ast.parse(head + "\n    ".join(lines)).body


def _quoted(match: re.Match[str]) -> str:
    return repr(match[0])


def _read_node(line: str) -> str:
    node = _NODE.fullmatch(line)
    if node is None:
        raise ValueError(f"not an ONNX node: {line}")
    outputs, operator, attributes, inputs = node.groups("")
    arguments = [name.strip() or "None" for name in inputs.split(",")] if inputs.strip() else []
    for attribute in _split(attributes):
        if _PLAIN_ATTRIBUTE.fullmatch(attribute) and not re.search(r"\b(inf|nan)\b", attribute):
            arguments.append(attribute)
        else:  # a tensor or a subgraph stays text, beside the outer values that it may use
            used = sorted(_free_names(attribute))
            arguments.append(f"{re.split(r'[:= ]', attribute)[0]}=verbatim({', '.join([repr(attribute), *used])})")
    return f"{outputs} = op.{operator}({', '.join(arguments)})"


def _free_names(subgraph: str) -> set[str]:
    used = {
        name
        for inputs in re.findall(r"\(([\w, ]*)\)", subgraph)
        for name in re.findall(r"(?:^|, )(\w+)(?=,|$)", inputs)
    }
    bound = {name for names in re.findall(r"((?:\w+, )*\w+) = ", subgraph) for name in names.split(", ")}
    declared = {name for _, _, name, _ in _TYPED.findall(" ".join(re.findall(r"\(([^()]*)\) =>", subgraph)))}
    return used - bound - declared


def _split(attributes: str) -> list[str]:
    parts, depth = [""], 0
    for piece in re.findall(r'"[^"]*"|.', attributes.replace("=>", "\0")):
        depth += (piece in ("[", "{", "(", "<")) - (piece in ("]", "}", ")", ">"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip().replace("\0", "=>") for part in parts if part.strip()]


def write(body: list[ast.stmt]) -> str:
    """Raises ValueError where an edit has left something that ONNX has no text for."""
    try:
        return _write(body)
    except (AssertionError, IndexError, TypeError) as error:
        raise ValueError("no longer an ONNX model") from error


def _write(body: list[ast.stmt]) -> str:
    (graph,) = body
    assert isinstance(graph, ast.FunctionDef)
    header, returned = graph.decorator_list[0], graph.body[-1]
    assert isinstance(header, ast.Call) and isinstance(returned, ast.Return) and returned.value and graph.returns
    inputs = ", ".join(f"{type_text(*read_type(each.annotation))} {each.arg}" for each in graph.args.args)
    results = zip(elements(graph.returns), elements(returned.value), strict=True)
    outputs = ", ".join(f"{type_text(*read_type(kind))} {_name(name)}" for kind, name in results)
    constants = ", ".join(_write_constant(each) for each in graph.body if isinstance(each, ast.AnnAssign))
    nodes = "".join(f"    {_write_node(each)}\n" for each in graph.body[:-1] if not isinstance(each, ast.AnnAssign))
    table = f"\n<{constants}>" if constants else ""
    return f"{ast.literal_eval(header.args[0])}\n{graph.name} ({inputs}) => ({outputs}){table} {{\n{nodes}}}"


def read_type(node: ast.expr | None) -> tuple[str, list[Size]]:
    assert isinstance(node, ast.Call)
    dtype, shape = map(ast.literal_eval, node.args)
    return {onnx: numpy for numpy, onnx in _NUMPY_NAMES.items()}.get(dtype, dtype), list(shape)


def _name(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and node.value is None:
        return ""
    assert isinstance(node, ast.Name)
    return node.id


def _write_constant(node: ast.AnnAssign) -> str:
    dtype, shape = read_type(node.annotation)
    assert node.value is not None
    # The data follows the shape, so that an edit need only change one of them.
    data = itertools.islice(itertools.cycle(ast.literal_eval(node.value)), math.prod(map(int, shape)))
    return f"{type_text(dtype, shape)} {assigned_name(node)} = {{{', '.join(map(str, data))}}}"


def _write_node(node: ast.stmt) -> str:
    call = value_of(node)
    assert isinstance(node, ast.Assign) and isinstance(call, ast.Call) and dotted(call).startswith("op.")
    attributes = ", ".join(map(_write_attribute, call.keywords))
    operator = dotted(call).removeprefix("op.") + (f" <{attributes}> " if attributes else "")
    return f"{', '.join(map(_name, elements(node.targets[0])))} = {operator}({', '.join(map(_name, call.args))})"


def _write_attribute(attribute: ast.keyword) -> str:
    if isinstance(attribute.value, ast.Call) and callee(attribute.value) == "verbatim":
        return str(ast.literal_eval(attribute.value.args[0]))
    return f"{attribute.arg} = {ast.literal_eval(attribute.value)!r}".replace("'", '"')
