"""Report the plain values that the script's own expressions had.

The script is compiled with each expression passed through a recorder, so only its own code pays, and no tracer is
set. Its text and line numbers stay as they are, which is all that TVMScript's parsers read.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import enum
import inspect
import math
import re
from collections.abc import Callable
from typing import Any

from .. import events, state

_LONGEST_SCRIPT = 100_000  # characters; a longer one is generated, and has no helpers worth the second parse
_MOST_ITEMS = 16
_MOST_REPORTS = 32  # of one expression; one that changes more often is in a loop, and has no one value
_RECORDER = "_tvm_reduce_seen"
# A function may be pickled and sent to a process that has no recorder.
_RECORD = f"__import__('builtins').__dict__.get({_RECORDER!r}, lambda _, value: value)"
_COMPUTED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.IfExp, ast.JoinedStr, ast.Compare)
_COMPREHENSIONS = (ast.ListComp, ast.DictComp)
_IR_DECORATOR = re.compile(r"\b(prim_func|function|ir_module|macro)\b")
_WORD = re.compile(r"[a-z]+|\d{10,}")


def install() -> None:
    """Called just before the script starts, in runs that report facts. Stays until the script is compiled."""
    original = builtins.compile

    def compile_script(source: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
        if filename == state.current().job.script:
            builtins.compile = original
            if isinstance(source, (str, bytes)) and len(source) <= _LONGEST_SCRIPT:
                with contextlib.suppress(SyntaxError, ValueError, RecursionError):  # the plain compile will say
                    return original(recording(source, events.report_seen), filename, *args, **kwargs)
        return original(source, filename, *args, **kwargs)

    builtins.compile = compile_script


def recording(source: str | bytes, report: Callable[[dict[str, str]], None]) -> ast.Module:
    """The script's tree, changed so that running it reports a literal for each expression; "" withdraws one."""
    tree = ast.parse(source)
    recorder = _Recorder(source if isinstance(source, str) else source.decode(errors="replace"), report)
    setattr(builtins, _RECORDER, recorder)
    _Rewriter(recorder.expressions, _traced(tree), "torch.compile" in ast.unparse(tree)).visit(tree)
    return ast.fix_missing_locations(tree)


class _Recorder:
    def __init__(self, source: str, report: Callable[[dict[str, str]], None]) -> None:
        self.expressions: list[str] = []
        self._report, self._words = report, set(_WORD.findall(source.lower()))
        self._latest: dict[str, str] = {}
        self._reports: dict[str, int] = {}

    def __call__(self, index: int, is_path: bool, value: Any) -> Any:
        if is_path:  # only a parser will evaluate it
            with contextlib.suppress(Exception):
                self._note(self.expressions[index], _follow(value(), self.expressions[index]))
        else:
            self._note(self.expressions[index], value)
            if type(value).__name__ == "Tensor" and type(value).__module__ == "torch":
                self._note(f"{self.expressions[index]}.shape", value.shape)
        return value

    def _note(self, expression: str, value: Any) -> None:
        reports = self._reports.get(expression, 0)
        if reports > _MOST_REPORTS:
            return
        text = self._literal(value) if reports < _MOST_REPORTS else ""
        if text != self._latest.get(expression, ""):
            self._latest[expression], self._reports[expression] = text, reports + 1
            self._report({expression: text})

    def _literal(self, value: Any, depth: int = 0) -> str:
        """Empty for all but plain data. Only exact types count, so that none of the script's own code runs."""
        if issubclass(type(value), enum.Enum) and issubclass(type(value), str):
            value = value.value
        kind = type(value)
        if kind is bool or (kind is int and abs(value) <= 2**64) or (kind is float and math.isfinite(value)):
            return repr(value)
        if kind is str:  # a word that the script lacks came from outside it, and may be a path or a secret
            return (
                repr(value)
                if len(value) < _LONGEST_SCRIPT and self._words.issuperset(_WORD.findall(value.lower()))
                else ""
            )
        if kind.__name__ == "Size" and kind.__module__ == "torch":
            value, kind = tuple(value), tuple
        if kind not in (tuple, list, dict) or depth > 2 or not 0 < len(value) <= _MOST_ITEMS:
            return ""
        parts = [part for pair in value.items() for part in pair] if kind is dict else value
        texts = ["None" if part is None else self._literal(part, depth + 1) for part in parts]
        if not all(texts):
            return ""
        if kind is dict:
            return "{" + ", ".join(f"{key}: {item}" for key, item in zip(texts[::2], texts[1::2])) + "}"
        if kind is list:
            return f"[{', '.join(texts)}]"
        return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"


def _follow(value: Any, path: str) -> Any:
    """The value of `root.a.b`, given that of `root`; None where reading it would run code."""
    for name in path.split(".")[1:]:
        value = inspect.getattr_static(value, name)
        if hasattr(type(value), "__get__"):
            return None
    return value


def _traced(tree: ast.Module) -> set[str]:
    """The names of `forward`, of compiled functions and of all that they may call.

    TorchDynamo compiles those, and would meet the recorder.
    """
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    names = {"forward"}
    names |= {each.name for each in functions if any("compile" in ast.unparse(mark) for mark in each.decorator_list)}
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args):
        if re.search("compile|dynamo", ast.unparse(call.func)) and isinstance(call.args[0], ast.Name):
            names.add(call.args[0].id)
    while reached := [function for function in functions if function.name in names]:
        functions = [function for function in functions if function.name not in names]
        for node in (node for function in reached for node in ast.walk(function)):
            names.add(getattr(node, "id", None) or getattr(node, "attr", ""))
    return names - {"__init__"}


def _root(node: ast.AST) -> ast.Name | None:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node if isinstance(node, ast.Name) else None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, expressions: list[str], traced: set[str], compiles: bool) -> None:
        self._expressions, self._traced, self._compiles = expressions, traced, compiles
        self._imported: set[str] = set()

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.alias):
            self._imported.add(node.asname or node.name.partition(".")[0])
        if isinstance(node, ast.Lambda) and self._compiles:
            return node
        if isinstance(node, ast.FunctionDef) and node.name in self._traced:
            return node
        if any(_IR_DECORATOR.search(ast.unparse(each)) for each in getattr(node, "decorator_list", [])):
            return [*self._paths(node), node]
        if isinstance(node, ast.arg) or type(node).__name__.startswith(("MatchV", "MatchM", "MatchC", "Type")):
            return node  # annotations and patterns are read as they are written
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if not isinstance(node, (*_COMPUTED, *_COMPREHENSIONS)) or not is_read:
            return self._descend(node)
        text = ast.unparse(node)
        if isinstance(node, ast.Subscript) and any(isinstance(each, ast.Slice) for each in ast.walk(node.slice)):
            return node
        return self._recorded(text, node if isinstance(node, ast.JoinedStr) else self._descend(node))

    def _descend(self, node: Any) -> Any:
        """Into all but annotations, and the names of things that are called or whose attribute is taken."""
        skipped = ["annotation", "returns"]
        if isinstance(node, ast.Call) and _root(node.func):
            skipped.append("func")
        if isinstance(node, ast.Attribute) and _root(node.value):
            skipped.append("value")
        hidden = {name: vars(node).pop(name) for name in skipped if name in vars(node)}
        self.generic_visit(node)
        vars(node).update(hidden)
        return node

    def _recorded(self, text: str, value: ast.expr, is_path: bool = False) -> ast.expr:
        index = len(self._expressions)
        self._expressions.append(text)
        call = ast.parse(f"{_RECORD}({index}, {is_path})", mode="eval").body
        assert isinstance(call, ast.Call)
        for node in ast.walk(call):
            ast.copy_location(node, value)
        call.args.append(value)
        return call

    def _paths(self, definition: ast.stmt) -> list[ast.stmt]:
        """Python never runs the body of an IR function, so read what it takes from outside just before it."""
        nodes = list(ast.walk(definition))
        local = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
        local |= {node.arg for node in nodes if isinstance(node, ast.arg)} | self._imported
        roots = {node: root for node in nodes if (root := _root(node)) and root.id not in local}
        statements: list[ast.stmt] = []
        for path, name in {ast.unparse(node): root.id for node, root in roots.items()}.items():
            getter = ast.parse(f"lambda: {name}", mode="eval").body
            for node in ast.walk(getter):
                ast.copy_location(node, definition)
            statements.append(ast.copy_location(ast.Expr(self._recorded(path, getter, is_path=True)), definition))
        return statements
