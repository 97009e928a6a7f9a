"""Big guesses for a model that is still the user's own source: each removes a whole submodule."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script, patched
from strategies.core.strategy import Edit, independent, with_imports
from strategies.core.syntax import assignment, changed, describe, dotted, expression, find, is_forward, reads, writes
from strategies.graph.tensors import tensor_source
from strategies.shared.values import Value


def _is_member(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and dotted(node.value) == "self" and isinstance(node.value, ast.Name)


def _calls(script: Script) -> Iterator[tuple[ast.ClassDef, ast.Call]]:
    """Calls of `self.layer`, `self.layers[i]` and of the variable in `for layer in self.layers`; the last first."""
    for owner in reversed(script.all(ast.ClassDef)):
        for forward in filter(is_forward, owner.body):
            loops = [loop for loop in find(forward, ast.For) if any(map(_is_member, ast.walk(loop.iter)))]
            layers = {name for loop in loops for name in writes(loop.target)}
            for call in reversed(find(forward, ast.Call)):
                held = call.func.value if isinstance(call.func, ast.Subscript) else call.func
                if _is_member(held) or dotted(held) in layers:
                    yield owner, call


def _unmade(script: Script, owner: ast.ClassDef, call: ast.Call) -> dict[Any, Any]:
    """A submodule goes with its only call. As a leftover it would stay while any class has a member of its name."""
    mentions = [each for each in find(owner, ast.Attribute) if _is_member(each) and dotted(each) == dotted(call)]
    stores = [script.parent(each) for each in mentions if isinstance(each.ctx, ast.Store)]
    return {stores[0]: None} if len(mentions) == 2 and stores and isinstance(stores[0], ast.Assign) else {}


@independent
def skip_calls(script: Script) -> Iterator[Edit]:
    for owner, call in _calls(script):
        given = [*call.args, *(each.value for each in call.keywords)]
        if given and not isinstance(given[0], ast.Starred):
            yield Edit(f"{owner.name}: {describe(call)}", {call: given[0], **_unmade(script, owner, call)})


def _source(script: Script, value: Value) -> str:
    sizes = [int(size) for size in value.shape or ()]
    return tensor_source(value, sizes, "torch", "real", script.facts.executes) or "None"


def _recorded(script: Script, owner: ast.ClassDef, call: ast.Call) -> tuple[ast.AST, str] | None:
    """The call, or the part of its result that is used, with source for the value that it had."""
    values, key, user = script.facts.values.get(owner.name, {}), f"{dotted(call)}()", script.parent(call)
    if isinstance(user, ast.Attribute) and values.get(f"{key}.{user.attr}", Value()).is_tensor:
        return user, _source(script, values[f"{key}.{user.attr}"])
    if isinstance(user, ast.Subscript) and values.get(part := f"{key}[{describe(user.slice)}]", Value()).is_tensor:
        return user, _source(script, values[part])
    if values.get(key, Value()).is_tensor:
        return call, _source(script, values[key])
    items = [_source(script, value) for name, value in values.items() if name.startswith(f"{key}[")]
    return (call, f"({', '.join(items)},)") if items else None


@independent
def use_outputs(script: Script) -> Iterator[Edit]:
    """A tensor of the shape that a submodule returned takes the place of its call."""
    for owner, call in _calls(script):
        if found := _recorded(script, owner, call):
            patch = {found[0]: expression(found[1]), **_unmade(script, owner, call)}
            needed = ["import torch", *(["torch.manual_seed(0)"] if "torch.randn(" in found[1] else [])]
            missing = [line for line in needed if line not in script.text.splitlines()]
            yield Edit(f"{owner.name}: {describe(call)}", {**patch, **with_imports(script, missing)})


def _bindings(method: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr] | None:
    spec, names = method.args, [each.arg for each in method.args.args[1:]]
    if spec.vararg or spec.kwarg or spec.kwonlyargs or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    given = dict(zip(reversed(names), reversed(spec.defaults))) | dict(zip(names, call.args))
    given |= {each.arg or "**": each.value for each in call.keywords}
    return {name: given[name] for name in names} if given.keys() == set(names) else None


def _spliced(method: ast.FunctionDef, call: ast.Call, prefix: str, members: dict[str, str]) -> list[ast.stmt] | None:
    """A method's body for one call, with its variables and the module's members renamed apart from the caller's."""
    given = _bindings(method, call)
    if given is None or any(each is not method.body[-1] for each in find(method, ast.Return)):
        return None
    direct = {n: v for n, v in given.items() if n not in writes(method) and isinstance(v, ast.Name | ast.Constant)}
    local = {name: f"{prefix}_{name}" for name in (*given, *writes(method)) if name not in direct}
    patch: dict[Any, Any] = {
        each: changed(each, id=local[each.id]) for each in find(method, ast.Name) if each.id in local
    }
    patch |= {each: changed(direct[each.id]) for each in reads(method) if each.id in direct}
    used = [each for each in find(method, ast.Attribute) if _is_member(each) and each.attr in members]
    patch |= {each: changed(each, attr=members[each.attr]) for each in used}
    first = [assignment(ast.Name(local[name], ast.Store()), given[name]) for name in given if name in local]
    return [*first, *(patched(each, patch) for each in method.body if not describe(each).startswith("super("))]


def _members(owner: ast.AST) -> set[str]:
    return {each.attr for each in find(owner, ast.Attribute) if _is_member(each) and isinstance(each.ctx, ast.Store)}


def _inlined(script: Script, inner: ast.ClassDef, made: ast.Assign, call: ast.Call) -> dict[Any, Any] | None:
    methods = {each.name: each for each in inner.body if isinstance(each, ast.FunctionDef)}
    site = next(each for each in script.ancestors(call) if isinstance(each, ast.stmt))
    if "forward" not in methods or methods.keys() - {"__init__", "forward"} or not isinstance(made.value, ast.Call):
        return None
    prefix = dotted(call).removeprefix("self.")
    taken = _members(next(each for each in script.ancestors(made) if isinstance(each, ast.ClassDef)))
    members = {name: f"{prefix}_{name}" for name in _members(inner) & taken}
    setup = _spliced(methods["__init__"], made.value, prefix, members) if "__init__" in methods else []
    body = _spliced(methods["forward"], call, prefix, members)
    if setup is None or not body or not isinstance(body[-1], ast.Return):
        return None
    return {inner: None, made: setup, site: [*body[:-1], site], call: body[-1].value}


@independent
def inline_classes(script: Script) -> Iterator[Edit]:
    """A module class that is made once and called once moves into the module that holds it."""
    calls = list(_calls(script))
    for inner in script.all(ast.ClassDef):
        uses = [use for use in script.names.uses_of(inner) if inner not in script.ancestors(use)]
        made = script.parent(script.parent(uses[0])) if len(uses) == 1 else None
        if not isinstance(made, ast.Assign) or not _is_member(made.targets[0]):
            continue
        holders = list(script.ancestors(made))
        found = [call for owner, call in calls if owner in holders and dotted(call) == dotted(made.targets[0])]
        if len(found) == 1 and (patch := _inlined(script, inner, made, found[0])):
            yield Edit(inner.name, patch)
