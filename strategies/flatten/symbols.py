"""Symbolic sizes that are printed in a way that does not parse again."""

from __future__ import annotations

import ast
import re
from typing import Any

from strategies.core.syntax import assigned_name, assignment, callee, changed, describe, expression, find, reads, string
from strategies.shared import family

_GENERIC = re.compile(r"(?m)^(\s*def [^(\[\n]+)\[([^\n\]]*)\](?=\()")


def without_type_parameters(printed: str) -> str:
    """Python reads `def main[n](...)` only from 3.12 on, so each symbol is declared above the module instead."""
    parameters = [each.partition(":") for _, listed in _GENERIC.findall(printed) for each in listed.split(",")]
    bounds = {name.strip(): bound.strip() for name, _, bound in parameters}
    if not bounds:
        return printed
    member = family.in_use(re.findall(r"(?m)^# from (\S+) .* as T$", printed)) or family.TVM
    if member.spelling.symbols[0] == "TypeVar":
        lines = ["# from typing import TypeVar", *(f"{name} = TypeVar({name!r})" for name in bounds)]
    else:
        given = {name: f"{name!r}, {bound}" if bound else repr(name) for name, bound in bounds.items()}
        lines = [f"{name} = T.{member.spelling.symbols[0]}({arguments})" for name, arguments in given.items()]
    head, _, module = _GENERIC.sub(r"\1", printed).partition("@")
    return "\n".join([head, *lines, f"@{module}"])


def matched_buffers(function: ast.FunctionDef) -> dict[Any, Any]:
    """A quoted size in a PrimFunc's signature has 32 bits, so buffers with a wider one are declared in the body."""
    declared = [
        each
        for each in function.body
        if assigned_name(each) and describe(each).endswith(("= T.int64()", "= T.int32()"))
    ]
    quoted = {node: text for node in find(function.args, ast.Constant) if (text := string(node))}
    words = {word for text in quoted.values() for word in re.findall(r"\w+", text)}
    if not any(assigned_name(each) in words and "int64" in describe(each) for each in declared):
        return {}
    symbols = set(map(assigned_name, declared))
    patch: dict[Any, Any] = {
        node: expression(text) for node, text in quoted.items() if symbols & set(re.findall(r"\w+", text))
    }
    matches = []
    for parameter in function.args.args:
        kind = parameter.annotation
        if not isinstance(kind, ast.Call) or callee(kind) != "Buffer":
            continue
        if any(name.id in symbols for name in reads(kind)) or not patch.keys().isdisjoint(ast.walk(kind)):
            handle = f"{parameter.arg}_handle"
            patch[parameter] = ast.arg(handle, expression("T.handle"))
            match = changed(kind, func=expression("T.match_buffer"), args=[expression(handle), *kind.args])
            matches.append(assignment(expression(parameter.arg), match))
    return {**patch, declared[-1]: [declared[-1], *matches]}
