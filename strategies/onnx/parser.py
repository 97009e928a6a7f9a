"""Read ONNX's text format. ONNX's own parser cannot serve, since the reducer runs where ONNX is not installed."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from strategies.onnx.printer import type_text
from strategies.shared.graphs import ONNX_DTYPES, OnnxAttribute, OnnxGraph, OnnxNode, OnnxTensor
from strategies.shared.values import Size, Value

Item = TypeVar("Item")
_TOKEN = re.compile(r'#[^\n]*|"(?:[^"\\]|\\.)*"|-?\d[\d.]*(?:[eE][-+]?\d+)?|-?[A-Za-z_][\w.]*|=>|\S', re.S)
_INTEGER = re.compile(r"-?\d+")
_CONTAINERS = ("seq", "optional", "map", "sparse_tensor")
_KINDS = {int: "int", float: "float", str: "string", OnnxTensor: "tensor", OnnxGraph: "graph"}


def parse_model(text: str) -> OnnxGraph:
    """Raises ValueError for all but a model that the printer can write again, and whose names Python can read."""
    return _Parser(text).model()


def kind_of(value: object) -> str:
    """The kind of an attribute that declares none."""
    if not isinstance(value, tuple):
        return _KINDS[type(value)]
    if not value:
        raise ValueError("an empty list of unknown kind")
    return "floats" if float in map(type, value) else f"{kind_of(value[0])}s"


class _Parser:
    """Recursive descent: each method reads the part of the grammar that it is named after."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = [match for match in _TOKEN.finditer(text) if not match[0].startswith("#")]
        self._tokens = [*(match[0] for match in self._matches), "", ""]
        self._at = 0

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead]

    def _take(self) -> str:
        if not (token := self._peek()):
            raise ValueError("the text ends too early")
        self._at += 1
        return token

    def _accept(self, token: str) -> bool:
        found = self._peek() == token
        self._at += found
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise ValueError(f"expected {token}, found {self._peek()}")

    def _separated(self, item: Callable[[], Item]) -> tuple[Item, ...]:
        items = [item()]
        while self._accept(","):
            items.append(item())
        return tuple(items)

    def _bracketed(self, brackets: str, item: Callable[[], Item]) -> tuple[Item, ...]:
        self._expect(brackets[0])
        items = () if self._peek() == brackets[1] else self._separated(item)
        self._expect(brackets[1])
        return items

    def _optional_list(self, item: Callable[[], Item]) -> tuple[Item, ...]:
        return self._bracketed("<>", item) if self._peek() == "<" else ()

    def model(self) -> OnnxGraph:
        graph, functions = self._graph(self._header()), []
        while self._peek():
            functions.append(self._graph(self._header()))
        return replace(graph, functions=tuple(functions))

    def _header(self) -> str:
        first = self._at
        self._expect("<")
        while self._take() != ">":
            pass
        return self._text[self._matches[first].start() : self._matches[self._at - 1].end()]

    def _graph(self, header: str = "") -> OnnxGraph:
        name = self._take()
        attributes = self._optional_list(self._taken_attribute)
        inputs = self._bracketed("()", self._declaration)
        self._expect("=>")
        outputs = self._bracketed("()", self._declaration)
        constants = self._optional_list(self._constant)
        self._expect("{")
        nodes = []
        while not self._accept("}"):
            nodes.append(self._node())
        return OnnxGraph(header, dict(inputs), outputs, dict(constants), tuple(nodes), name=name, attributes=attributes)

    def _name(self) -> str:
        name = self._take()
        if not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name} is no name")
        return name

    def _operand(self) -> str:
        return "" if self._accept('""') or self._peek() in (",", ")") else self._name()

    def _at_type(self) -> bool:
        return self._peek() in ONNX_DTYPES or self._peek() in _CONTAINERS

    def _declaration(self) -> tuple[str, Value]:
        value = self._type() if self._at_type() else Value()
        return self._name(), value

    def _type(self) -> Value:
        name = self._take()
        if name in _CONTAINERS:
            return Value(text=f"{name}({', '.join(map(type_text, self._bracketed('()', self._type)))})")
        if name not in ONNX_DTYPES:
            raise ValueError(f"{name} is no type")
        if self._peek() != "[":
            return Value((), ONNX_DTYPES[name])
        shape = self._bracketed("[]", self._size)
        return Value(shape, ONNX_DTYPES[name]) if shape else Value(text=f"{name}[]")

    def _size(self) -> Size:
        token = self._take()
        return int(token) if _INTEGER.fullmatch(token) else _unquoted(token)

    def _constant(self) -> tuple[str, OnnxTensor]:
        name, value = self._declaration()
        self._expect("=")
        return name, self._tensor(value)

    def _tensor(self, value: Value) -> OnnxTensor:
        if value.shape is None or not all(isinstance(size, int) for size in value.shape):
            raise ValueError("a constant of unknown shape")
        return OnnxTensor(value, self._bracketed("{}", self._scalar))

    def _scalar(self) -> float | str:
        token = self._take()
        if token.startswith('"'):
            return _unquoted(token)
        return int(token) if _INTEGER.fullmatch(token) else float(token)

    def _node(self) -> OnnxNode:
        outputs = self._separated(self._name)
        self._expect("=")
        operator = self._take()
        attributes = self._optional_list(self._attribute)
        inputs = self._bracketed("()", self._operand)
        return OnnxNode(operator, inputs, outputs, attributes or self._optional_list(self._attribute))

    def _taken_attribute(self) -> OnnxAttribute:
        return self._attribute() if self._peek(1) in (":", "=") else OnnxAttribute(self._name(), "")

    def _attribute(self) -> OnnxAttribute:
        name = self._name()
        kind = self._take() if self._accept(":") else ""
        self._expect("=")
        if self._accept("@"):
            return OnnxAttribute(name, kind, reference=self._name())
        value = self._bracketed("[]", lambda: self._item(kind)) if self._peek() == "[" else self._item(kind)
        return OnnxAttribute(name, kind or kind_of(value), value)

    def _item(self, kind: str) -> Any:
        if kind.startswith("type_proto"):
            return type_text(self._type())
        if self._at_type():
            value = self._type()
            if self._peek() != "{":  # the tensor's own name, which means nothing
                self._name()
                self._accept("=")
            return self._tensor(value)
        return self._graph() if self._peek(1) == "(" else self._scalar()


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.S) if token.startswith('"') else token
