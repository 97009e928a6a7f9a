"""Put a branch, one iteration of a loop, or a local function's body in place of the node that runs it."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterator, Sequence
from typing import Any

from strategies.core.script import Script, patched
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import (
    callee,
    changed,
    dotted,
    elements,
    expression,
    find,
    keyword,
    statement,
    string,
    writes,
)
from strategies.graph import onnx_form
from strategies.onnx.subgraphs import bodies_of, controls, identity, label, results


class _Splice:
    """Copies bodies into the graph around `site`, under names that nothing else there has."""

    def __init__(self, script: Script, site: ast.Assign) -> None:
        self._script, self._site = script, site
        top = [each for each in script.ancestors(site) if isinstance(each, ast.FunctionDef)][-1]
        self.taken = set(collections.Counter(_defined(top)) - collections.Counter(_defined(site.value)))
        self.before: list[ast.stmt] = []

    def fresh(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def define(self, name: str, rest: str) -> ast.expr:
        name = self.fresh(name)
        self.before.append(statement(name + rest))
        return expression(name)

    def patch(self, body: ast.FunctionDef, operands: Sequence[ast.expr], skipped: int = 0) -> dict[Any, Any]:
        """The first `skipped` results of the body are not results of the node."""
        parameters = [each.arg for each in body.args.args]
        local = {name: self.fresh(name) for name in dict.fromkeys(_defined(body)) if name not in parameters}
        given = dict.fromkeys(parameters, expression("None")) | dict(zip(parameters, operands))
        names = find(body, ast.Name)
        renaming: dict[Any, Any] = {each: changed(each, id=local[each.id]) for each in names if each.id in local}
        renaming |= {each: changed(given[each.id]) for each in names if each.id in given}
        renaming |= {each: changed(each, arg=local[each.arg]) for each in find(body, ast.arg) if each.arg in local}
        copy = patched(body, renaming)
        lines = [*self.before, *copy.body[:-1]]
        patch: dict[Any, Any] = {}
        for target, result in zip(elements(self._site.targets[0]), results(copy)[skipped:]):
            uses = self._script.names.uses_of(target)
            if ast.unparse(result) in local.values() or not self._leaves_a_body(uses):
                patch |= dict.fromkeys(uses, result)
            else:
                lines.append(changed(self._site, targets=[changed(target)], value=identity(result)))
        return {**patch, self._site: lines}

    def _leaves_a_body(self, uses: Sequence[ast.Name]) -> bool:
        holder = self._script.parent(self._site)
        return isinstance(holder, ast.FunctionDef) and any(use in results(holder) for use in uses)


def _defined(node: ast.AST) -> list[str]:
    return [*(each.arg for each in find(node, ast.arg)), *writes(node)]


def _first_iteration(script: Script, splice: _Splice, call: ast.Call, states: int) -> list[ast.expr]:
    (body,) = bodies_of(call)
    if callee(call) == "Scan":
        zero = splice.define("first", ": tensor('int64', []) = [0]")
        scanned = zip(body.args.args[states:], call.args[states:])
        rows = [splice.define(p.arg, f" = op.Gather({ast.unparse(x)}, {ast.unparse(zero)})") for p, x in scanned]
        return [*call.args[:states], *rows]
    starts = (": tensor('int64', []) = [0]", ": tensor('bool', []) = [1]")
    counters = [
        splice.define(parameter.arg, start)
        if set(script.names.uses_of(parameter)) - {results(body)[0]}
        else expression("None")
        for parameter, start in zip(body.args.args, starts)
    ]
    return [*counters, *call.args[2:]]


def _unstacked(script: Script, site: ast.Assign, states: int) -> dict[Any, Any]:
    """A model's output that stacked the iterations loses its first axis."""
    holder, patch = script.parent(site), {}
    if isinstance(holder, ast.FunctionDef) and holder.returns:
        stacked = {ast.unparse(each) for each in elements(site.targets[0])[states:]}
        for result, kind in zip(results(holder), elements(holder.returns)):
            if ast.unparse(result) in stacked and isinstance(kind, ast.Call):
                patch.update(dict.fromkeys(elements(kind.args[1])[:1]))
    return patch


@independent
def hoist(script: Script) -> Iterator[Edit]:
    for site, call, states in controls(script):
        for index, body in enumerate(bodies_of(call)):
            splice = _Splice(script, site)
            if callee(call) == "If":
                yield Edit(f"{label(site)}: branch {index}", splice.patch(body, []))
            else:
                operands = _first_iteration(script, splice, call, states)
                patch = splice.patch(body, operands, skipped=int(callee(call) == "Loop"))
                yield Edit(label(site), patch | _unstacked(script, site, states))


def _specialised(function: ast.FunctionDef, call: ast.Call) -> ast.FunctionDef:
    """Attributes that refer to the function's own take the value that the call gives, or the default, or go."""
    (decorator,) = function.decorator_list
    assert isinstance(decorator, ast.Call)
    patch: dict[Any, Any] = {}
    for given in find(function, ast.keyword):
        value = given.value
        if isinstance(value, ast.Call) and callee(value) == "verbatim" and (name := string(value.args[2])):
            found = keyword(call, name) or keyword(decorator, name)
            patch[given] = changed(given, value=found.value) if found else None
    return patched(function, patch)


@independent
def inline_functions(script: Script) -> Iterator[Edit]:
    """Only a function's last call: more copies of its body would be more operators."""
    for function in script.all(ast.FunctionDef):
        if not onnx_form.is_local_function(script, function):
            continue
        sites = [
            site
            for site in script.all(ast.Assign)
            if callee(site.value) == function.name and _domain(site.value) in ast.unparse(function.decorator_list[0])
        ]
        if not sites:
            yield Edit(function.name, {function: None})
        elif len(sites) == 1 and isinstance(call := sites[0].value, ast.Call):
            patch = _Splice(script, sites[0]).patch(_specialised(function, call), call.args)
            yield Edit(function.name, {function: None, **patch})


def _domain(call: ast.expr) -> str:
    """As a function's header declares it."""
    return f'domain: "{".".join(dotted(call).split(".")[1:-1])}"'
