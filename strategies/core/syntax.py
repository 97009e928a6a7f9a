"""Reading and making small pieces of Python syntax."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from strategies.core import spellings

Node = TypeVar("Node", bound=ast.AST)


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def statement(text: str) -> ast.stmt:
    return ast.parse(text).body[0]


def changed(node: Node, **fields: Any) -> Node:
    """A copy that shares its other children with `node`, so that edits to them still apply."""
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def assignment(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([target], value, lineno=0)


def children(node: ast.AST) -> list[ast.AST]:
    """Without operators and contexts, of which all trees share one instance each."""
    found: list[ast.AST] = []
    for name in node._fields:
        value = getattr(node, name, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST) and not isinstance(item, ast.cmpop)]
        elif isinstance(value, ast.AST) and name not in ("ctx", "op"):
            found.append(value)
    return found


def walk(node: ast.AST) -> Iterator[ast.AST]:
    """In source order, parents first."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        if type(current) not in (ast.Name, ast.Constant):
            pending += reversed(children(current))


def find(node: ast.AST, kind: type[Node]) -> list[Node]:
    return [found for found in walk(node) if isinstance(found, kind)]


def dotted(node: ast.AST) -> str:
    """`a.b.c` for that expression or for a call of it; "" for anything else."""
    node = node.func if isinstance(node, ast.Call) else node
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else ""


def callee(node: ast.AST | None) -> str:
    """The last name of what a call calls; "" for anything else."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")


def keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((each for each in call.keywords if each.arg == name), None)


def argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    named = keyword(call, name)
    return named.value if named else call.args[position] if position < len(call.args) else None


def reads(node: ast.AST) -> list[ast.Name]:
    return [name for name in find(node, ast.Name) if isinstance(name.ctx, ast.Load)]


def writes(node: ast.AST) -> list[str]:
    return [name.id for name in find(node, ast.Name) if isinstance(name.ctx, ast.Store)]


def substitution(within: Iterable[ast.AST], values: dict[str, ast.expr]) -> dict[ast.AST, ast.expr]:
    return {name: values[name.id] for node in within for name in reads(node) if name.id in values}


def unused_name(text: str, wanted: str) -> str:
    while re.search(rf"\b{wanted}\b", text):
        wanted += "_"
    return wanted


def assigned_name(node: ast.AST) -> str:
    """`x` for `x = ...` and `x: T = ...`; "" for anything else."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else ""


def value_of(node: ast.AST) -> ast.expr | None:
    return node.value if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return) else None


def elements(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple | ast.List) else [node]


def integer(node: ast.AST) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def has_decorator(node: ast.AST, name: str) -> bool:
    return any(dotted(each).rpartition(".")[2] == name for each in getattr(node, "decorator_list", []))


def ending(node: ast.AST) -> str:
    """`b.c` for `a.b.c` or a call of it: what stays the same however much of the path is imported."""
    return ".".join(dotted(node).split(".")[-2:])


def is_relax_function(node: ast.AST) -> bool:
    if not isinstance(node, ast.FunctionDef) or is_prim_func(node):
        return False
    return any(has_decorator(node, name) for name in spellings.RELAX_FUNCTION_NAMES)


def is_prim_func(node: ast.AST) -> bool:
    """Whether this is a function whose body is TIR, in any spelling."""
    if not isinstance(node, ast.FunctionDef) or not node.decorator_list:
        return False
    if any(has_decorator(node, name) for name in spellings.TIR_FUNCTION_NAMES):
        return True
    is_spelt = any(ending(each) in spellings.TIR_FUNCTIONS for each in node.decorator_list)
    return is_spelt or is_macro(node) or (is_jit(node) and any(map(is_launch, node.body)))


def is_macro(node: ast.FunctionDef) -> bool:
    return any(ending(each) in spellings.MACROS for each in node.decorator_list)


def is_jit(node: ast.FunctionDef) -> bool:
    """Whether calling this compiles it, or the PrimFunc that it returns, for a device."""
    return any(ending(each) in spellings.JIT_DECORATORS for each in node.decorator_list)


def is_launch(node: ast.AST) -> bool:
    return isinstance(node, ast.With) and callee(node.items[0].context_expr) in spellings.LAUNCHES


def is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def is_ir_function(node: ast.AST) -> bool:
    return is_relax_function(node) or is_prim_func(node)


def is_forward(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and node.name == "forward" and not is_ir_function(node)


def is_onnx_graph(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and has_decorator(node, "onnx_graph")


def is_graph_function(node: ast.AST) -> bool:
    return is_relax_function(node) or is_forward(node) or is_onnx_graph(node)


def is_build(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ending(node) in spellings.BUILDS


def is_pass(node: ast.AST) -> bool:
    """Whether this makes a pass, like `relax.transform.FuseOps()`."""
    name = callee(node)
    if not name[:1].isupper() or name in ("Sequential", "PassContext"):
        return False
    return any(part in ("transform", "backend", "dlight", "dl") for part in dotted(node).split(".")[:-1])


def applies_pass(node: ast.AST | None) -> bool:
    if not isinstance(node, ast.Call) or len(node.args) != 1:
        return False
    return is_pass(node.func) or callee(node.func) == "Sequential" or "pipeline" in callee(node.func)


def describe(node: ast.AST) -> str:
    """A short label that stays the same while the rest of the script changes."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name
    if isinstance(node, ast.With | ast.For | ast.If | ast.While):
        node = changed(node, body=[], orelse=[])
    return " ".join(ast.unparse(node).split())[:160]
