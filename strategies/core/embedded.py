"""TVMScript and ONNX text inside string literals, opened up so that strategies edit them like any other code."""

from __future__ import annotations

import ast
import textwrap

from strategies.core import onnx_text
from strategies.core.syntax import find, is_ir_function


class Embedded(ast.expr):
    _fields = ("body",)
    body: list[ast.stmt]

    def source(self) -> str:
        raise NotImplementedError

    def literal(self) -> str:
        text = self.source()
        return repr(text) if '"""' in text or "\\" in text else f'"""{text}"""'


class TVMScriptText(Embedded):
    def source(self) -> str:
        return f"\n{ast.unparse(ast.Module(self.body, []))}\n"


class OnnxText(Embedded):
    def source(self) -> str:
        return onnx_text.write(self.body)


def opened(text: str) -> Embedded | None:
    node: Embedded
    try:
        if text.lstrip().startswith("<"):
            node = OnnxText()
            node.body = onnx_text.read(text)
            return node
        if "def " in text and "@" in text:
            node = TVMScriptText()
            node.body = ast.parse(textwrap.dedent(text)).body
            return node if any(map(is_ir_function, find(node, ast.FunctionDef))) else None
    except (SyntaxError, ValueError, RecursionError):
        pass
    return None
