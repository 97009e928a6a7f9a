"""Which passes run: `disabled_pass`, `required_pass`, the script's own pass lists, and schedule primitives."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import applies_pass, assigned_name, callee, describe, dotted, is_pass, keyword, string
from strategies.options.config import contexts, dropping


@dropping
def drop_listed(script: Script) -> Iterator[tuple[str, ast.AST]]:
    for context in contexts(script):
        for option in ("disabled_pass", "required_pass"):
            names = script.resolved(found.value) if (found := keyword(context, option)) else None
            for name in getattr(names, "elts", []):
                yield f"{option} {string(name) or describe(name)}", name


@independent
def drop_passes(script: Script) -> Iterator[Edit]:
    for call in reversed(script.all(ast.Call)):
        holder = script.parent(call)
        if applies_pass(call):
            same = assigned_name(holder) == dotted(call.args[0]) != ""
            yield Edit(callee(call.func), {holder: None} if same else {call: call.args[0]})
        elif is_pass(call) and isinstance(holder, ast.List | ast.Tuple):
            yield Edit(callee(call), {call: None})


@independent
def unwrap_sequential(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        listed = getattr(call.args[0], "elts", []) if callee(call) == "Sequential" and call.args else []
        if len(listed) == 1:
            yield Edit(describe(listed[0]), {call: listed[0]})


@independent
def drop_primitives(script: Script) -> Iterator[Edit]:
    schedules = {assigned_name(each) for each in script.all(ast.Assign) if callee(each.value) == "Schedule"}
    for statement in reversed(script.all(ast.Expr)):
        if isinstance(statement.value, ast.Call) and dotted(statement.value).partition(".")[0] in schedules - {""}:
            yield Edit(describe(statement), {statement: None})
