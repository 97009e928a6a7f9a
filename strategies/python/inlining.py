"""Inline functions, classes and variables."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core import spellings
from strategies.core.embedded import Embedded
from strategies.core.script import Script, patched
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import (
    applies_pass,
    assigned_name,
    assignment,
    callee,
    changed,
    describe,
    dotted,
    expression,
    find,
    is_build,
    is_ir_function,
    is_macro,
    keyword,
    reads,
    substitution,
    unused_name,
    value_of,
    walk,
    writes,
)

_READABLE_WIDTH = 100  # a longer line reads worse than the variable that it saves


def _bound(function: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr] | None:
    names = [each.arg for each in function.args.args]
    if find(call, ast.Starred) or not all(each.arg for each in call.keywords):
        return None
    values: dict[str, ast.expr] = dict(zip(reversed(names), reversed(function.args.defaults)))
    values |= {
        each.arg: default for each, default in zip(function.args.kwonlyargs, function.args.kw_defaults) if default
    }
    values |= dict(zip(names, call.args))
    known = {*names, *(each.arg for each in function.args.kwonlyargs)}
    values |= {each.arg: each.value for each in call.keywords if each.arg and each.arg in known}
    if function.args.kwarg:
        extra = [each for each in call.keywords if each.arg not in known]
        values[function.args.kwarg.arg] = ast.Dict([ast.Constant(e.arg) for e in extra], [e.value for e in extra])
    return values


def _spread(script: Script, function: ast.FunctionDef, call: ast.Call) -> dict[ast.AST, Any] | None:
    """The arguments in the place of `*args`. None where the function does more with those than to hand them on."""
    rest = function.args.vararg
    uses = [script.parent(name) for name in reads(function) if rest and name.id == rest.arg]
    if len(uses) > 1 or not all(isinstance(each, ast.Starred) for each in uses):
        return None
    return dict.fromkeys(uses, call.args[len(function.args.args) :])


def _renamed(script: Script, function: ast.FunctionDef, call: ast.Call) -> dict[ast.AST, ast.Name]:
    """New names for the locals that would overwrite a variable which the call's own statement reads."""
    if any(isinstance(node, ast.Global | ast.Nonlocal) for node in walk(function)):
        return {}
    needed = {name.id for name in reads(script.statement_of(call))}
    clashing = needed.intersection(writes(function)) - {each.arg for each in find(function, ast.arg)}
    names = (name for name in find(function, ast.Name) if name.id in clashing)
    return {name: ast.Name(unused_name(script.text, name.id), name.ctx) for name in names}


def _inlined(script: Script, function: ast.FunctionDef, call: ast.Call) -> dict[Any, Any] | None:
    values, site, last = _bound(function, call), script.parent(call), function.body[-1]
    if values is None:
        return None
    read = [name.id for name in reads(function)]
    direct = {n: v for n, v in values.items() if n not in writes(function) and (read.count(n) < 2 or _is_atom(v))}
    renamed = _renamed(script, function, call)
    if not script.frozen.isdisjoint(walk(function)) or not script.checked.isdisjoint(walk(function)):
        direct, renamed = {}, {}  # a check keeps its words
    body = [
        assignment(expression(name), value)
        for name, value in values.items()
        if name not in direct and describe(value) != name
    ]
    spread = _spread(script, function, call)
    if spread is None:
        return None
    body += [patched(each, {**substitution([each], direct), **spread, **renamed}) for each in function.body]
    result = value_of(body.pop()) if isinstance(last, ast.Return) else None
    if not body:
        return {call: result} if result else None
    statement = script.statement_of(call)
    if result and any(map(is_ir_function, body)):  # a kernel reads better outside the scopes that it is compiled in
        while isinstance(outer := script.parent(statement), ast.With) and outer.body[0] is statement:
            statement = outer
        return {statement: [*body, statement], call: result}
    if value_of(site) is call:
        return {site: [*body, changed(site, value=result)] if result else body}
    return {statement: [*body, statement], call: result} if result else None


@independent
def functions(script: Script) -> Iterator[Edit]:
    for function in script.all(ast.FunctionDef):
        uses = script.names.uses_of(function)
        calls = [call for use in uses if isinstance(call := script.parent(use), ast.Call) and call.func is use]
        early_return = any(
            each is not function.body[-1] for each in find(function, ast.Return) if _own(script, each, function)
        )
        is_plain = is_macro(function) or not function.decorator_list
        if not uses or len(calls) < len(uses) or not is_plain or early_return or find(function, ast.Yield):
            continue
        patches = [_inlined(script, function, call) for call in calls]
        if all(patches) and not any(function in script.ancestors(call) for call in calls):
            yield Edit(function.name, {function: None, **{k: v for patch in patches for k, v in (patch or {}).items()}})


def _as_function(method: ast.FunctionDef) -> ast.FunctionDef | None:
    """None where it needs its instance."""
    names = [each.arg for each in method.args.args]
    if method.decorator_list or not names or any(name.id == names[0] for name in reads(method)):
        return None
    return changed(method, args=changed(method.args, args=method.args.args[1:]))


@independent
def classes(script: Script) -> Iterator[Edit]:
    """A class that only groups its members, as one of tests does, gives way to them."""
    for group in script.all(ast.ClassDef):
        members = [_as_function(each) if isinstance(each, ast.FunctionDef) else each for each in group.body]
        if group.bases or group.decorator_list or not all(members):
            continue
        owners = [
            call if isinstance(call := script.parent(use), ast.Call) and call.func is use else use
            for use in script.names.uses_of(group)
        ]
        uses = [use for owner in owners if isinstance(use := script.parent(owner), ast.Attribute)]
        if uses and len(uses) == len(owners):
            names = {use: expression(use.attr) for use in uses}
            yield Edit(group.name, {group: [each for each in members if each], **names})


@independent
def threads(script: Script) -> Iterator[Edit]:
    """Make in place the call that a thread or a pool would make."""
    for call in script.all(ast.Call):
        site = script.statement_of(call)
        if callee(call) in ("Thread", "Process") and (target := keyword(call, "target")):
            given = keyword(call, "args")
            direct = ast.Call(target.value, [ast.Starred(given.value, ast.Load())] if given else [], [])
        elif callee(call) == "submit" and call.args:
            direct = ast.Call(call.args[0], call.args[1:], call.keywords)
        else:
            continue
        yield Edit(describe(call), {**dict.fromkeys(_users(script, site)), site: ast.Expr(direct)})


def _users(script: Script, definition: ast.stmt) -> list[ast.stmt]:
    uses = (use for target in getattr(definition, "targets", []) for use in script.names.uses_of(target))
    return [script.statement_of(use) for use in uses]


def _own(script: Script, node: ast.AST, function: ast.FunctionDef) -> bool:
    return next(each for each in script.ancestors(node) if isinstance(each, ast.FunctionDef)) is function


def _is_atom(value: ast.expr) -> bool:
    return isinstance(value, ast.Name | ast.Constant)


def _is_short(value: ast.expr) -> bool:
    """Such as `n`, `T.float32` or `(1, 2)`."""
    if isinstance(value, ast.Tuple):
        return all(map(_is_atom, value.elts))
    return _is_atom(value) or (isinstance(value, ast.Attribute) and dotted(value) != "")


def _uses(script: Script, definition: ast.Assign) -> list[ast.Name]:
    """The reads that this assignment reaches. Of a name assigned again, those up to the next assignment."""
    target = definition.targets[0]
    uses, others = script.names.uses_of(target), script.names.definitions_of(target)
    if len(others) == 1:
        return uses
    later = others[others.index(definition) + 1 :]
    end = (getattr(later[0], "end_lineno", 0) or 0) if later else float("inf")
    return [use for use in uses if (definition.end_lineno or 0) < use.lineno <= end]


def _inlinable(script: Script) -> Iterator[tuple[Edit, int]]:
    """Each with the number of its uses."""
    for definition in script.all(ast.Assign):
        if not assigned_name(definition) or script.in_onnx(definition) or find(definition, Embedded):
            continue
        uses, value = _uses(script, definition), definition.value
        if uses and (_is_short(value) or (len(uses) == 1 and _stays_readable(script, value, uses[0]))):
            patch: dict[Any, Any] = {definition: None, **dict.fromkeys(uses, value)}
            yield Edit(describe(definition), patch, keeps_meaning=True), len(uses)


@independent
def variables_used_once(script: Script) -> Iterator[Edit]:
    yield from (edit for edit, uses in _inlinable(script) if uses == 1)


@independent
def variables(script: Script) -> Iterator[Edit]:
    """These wait until the numbers are small, since one that stands in a single place is easier to shrink."""
    yield from (edit for edit, uses in _inlinable(script) if uses > 1)


def _stays_readable(script: Script, value: ast.expr, use: ast.Name) -> bool:
    user = script.parent(use)
    has_arguments = find(value, ast.Subscript) or any(call.args or call.keywords for call in find(value, ast.Call))
    if use in script.checked and has_arguments:
        return False  # no edit could reach them there
    if script.in_graph(use) and find(value, ast.Call):
        site = script.parent(user) if isinstance(user, ast.Tuple) else user
        return isinstance(site, ast.Return) or isinstance(user, ast.Assign)  # else one operator a line
    is_indexed = isinstance(user, ast.Subscript) and user.value is use
    if script.in_tir(use) and (is_indexed or callee(value) in spellings.ALLOCATIONS or ".axis." in dotted(value)):
        return False  # a buffer or an axis keeps its name
    if callee(value) in ("compute", "placeholder") and any(
        isinstance(each, ast.Lambda) for each in script.ancestors(use)
    ):
        return False  # one stage a line; and a lambda may run more than once
    if applies_pass(value) and (applies_pass(user) or is_build(user)):
        return False  # one pass a line
    width = len(describe(script.statement_of(use))) - len(use.id) + len(ast.unparse(value))
    return width <= _READABLE_WIDTH or not find(value, ast.Call)
