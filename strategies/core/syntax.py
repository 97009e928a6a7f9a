"""Reading and making small pieces of Python syntax."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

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


def walk(node: ast.AST) -> Iterator[ast.AST]:
    """In source order, parents first."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending.extend(
            child for child in reversed(list(ast.iter_child_nodes(current))) if child._fields or _acts(child)
        )


def _acts(node: ast.AST) -> bool:
    return isinstance(node, ast.stmt)  # `pass` and `break` have no fields, like the shared operator nodes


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


def is_relax_function(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and has_decorator(node, "function")


def is_prim_func(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and has_decorator(node, "prim_func")


def is_ir_function(node: ast.AST) -> bool:
    return is_relax_function(node) or is_prim_func(node)


def is_forward(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and node.name == "forward" and not is_ir_function(node)


def is_onnx_graph(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and has_decorator(node, "onnx_graph")


def is_graph_function(node: ast.AST) -> bool:
    return is_relax_function(node) or is_forward(node) or is_onnx_graph(node)


def is_build(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Call)
        and callee(node) in ("compile", "build")
        and dotted(node).count(".") > 0
        and (dotted(node).split(".")[-2] in ("tvm", "relax", "tir", "tirx"))
    )


def is_pass(node: ast.AST) -> bool:
    """Whether this makes a pass, like `relax.transform.FuseOps()`."""
    name = callee(node)
    homes = {"transform", "backend", "dlight", "dl"} & set(dotted(node).split(".")[:-1])
    return name[:1].isupper() and bool(homes) and name not in ("Sequential", "PassContext")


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
