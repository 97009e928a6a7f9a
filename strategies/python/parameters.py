"""pytest's tests: keep the parameter set that fails, and then call the test like any function."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import (
    argument,
    assigned_name,
    callee,
    changed,
    describe,
    dotted,
    elements,
    ending,
    expression,
    find,
    string,
    value_of,
)

RUNNERS = ("pytest.main", "testing.main")


def _parameter_sets(script: Script, mark: ast.expr) -> ast.List | ast.Tuple | None:
    given = argument(mark, 1, "argvalues") if isinstance(mark, ast.Call) and callee(mark) == "parametrize" else None
    sets = script.resolved(given) if given else None
    return sets if isinstance(sets, ast.List | ast.Tuple) else None


@independent
def drop_parameter_sets(script: Script) -> Iterator[Edit]:
    """By halves, so that the one that fails is found in a few runs."""
    for mark in script.all(ast.Call):
        sets = _parameter_sets(script, mark)
        if sets is None or len(sets.elts) < 2:
            continue
        middle = len(sets.elts) // 2
        for half in (sets.elts[:middle], sets.elts[middle:]):
            yield Edit(f"{len(half)} from {describe(half[0])}", {sets: changed(sets, elts=half)})


def _shared_parameters(holders: list[ast.Module | ast.ClassDef]) -> dict[str, tuple[ast.Call, str]]:
    """Those that `tvm.testing.parameter` gives one value: the call, and how a plain script names that value."""
    found = {}
    for holder in holders:
        for statement in holder.body:
            name, call = assigned_name(statement), value_of(statement)
            if name and isinstance(call, ast.Call) and ending(call) == "testing.parameter" and len(call.args) == 1:
                found[name] = (call, f"{holder.name}.{name}" if isinstance(holder, ast.ClassDef) else name)
    return found


def _arguments(script: Script, test: ast.FunctionDef) -> dict[str, ast.expr] | None:
    """None unless each of its marks has one value."""
    values: dict[str, ast.expr] = {}
    for mark in test.decorator_list:
        if (sets := _parameter_sets(script, mark)) is None:
            continue
        if len(sets.elts) != 1 or not isinstance(mark, ast.Call) or not mark.args:
            return None
        names = re.findall(r"\w+", " ".join(string(each) or "" for each in elements(mark.args[0])))
        (given,) = sets.elts
        if isinstance(given, ast.Call) and callee(given) == "param":
            values.update(zip(names, given.args))
        else:
            values.update(zip(names, elements(given) if len(names) > 1 else [given]))
    return values


def _tests(script: Script) -> Iterator[tuple[str, ast.FunctionDef, list[ast.Module | ast.ClassDef]]]:
    """Each as a plain script would name it, with the scopes that hold its parameters."""
    classes = {each.name: each for each in script.tree.body if isinstance(each, ast.ClassDef)}
    for statement in script.tree.body:
        if isinstance(statement, ast.FunctionDef) and statement.name.startswith("test"):
            yield statement.name, statement, [script.tree]
        elif isinstance(statement, ast.ClassDef) and statement.name.startswith("Test"):
            holders = [*(classes[dotted(base)] for base in statement.bases if dotted(base) in classes), statement]
            for method in (each for holder in holders for each in holder.body):
                if isinstance(method, ast.FunctionDef) and method.name.startswith("test"):
                    yield f"{statement.name}().{method.name}", method, [script.tree, *holders]


@independent
def call_directly(script: Script) -> Iterator[Edit]:
    runs = [call for call in script.all(ast.Call) if ending(call) in RUNNERS]
    if len(runs) != 1:
        return
    for name, test, holders in _tests(script):
        values, shared = _arguments(script, test), _shared_parameters(holders)
        if values is None:
            continue
        values = {**{each: expression(plain) for each, (_, plain) in shared.items()}, **values}
        fixtures = _fixtures(script)
        if (given := _given(test, values, fixtures)) is None:
            continue
        patch: dict[ast.AST, ast.AST | None] = dict.fromkeys(test.decorator_list)
        patch |= {mark: None for fixture in fixtures.values() for mark in fixture.decorator_list}
        patch |= {call: call.args[0] for call, _ in shared.values()}
        yield Edit(name, {**patch, script.statement_of(runs[0]): ast.Expr(ast.Call(expression(name), given, []))})


def _fixtures(script: Script) -> dict[str, ast.FunctionDef]:
    functions = (each for each in script.tree.body if isinstance(each, ast.FunctionDef))
    return {
        each.name: each for each in functions if any(dotted(mark).endswith("fixture") for mark in each.decorator_list)
    }


def _given(
    function: ast.FunctionDef, values: dict[str, ast.expr], fixtures: dict[str, ast.FunctionDef]
) -> list[ast.expr] | None:
    """What pytest would call it with; None where that takes a fixture from elsewhere."""
    given = []
    for name in (each.arg for each in function.args.args if each.arg != "self"):
        others = {other: fixture for other, fixture in fixtures.items() if other != name}
        if name in values:
            given.append(values[name])
        elif name in fixtures and (inner := _given(fixtures[name], values, others)) is not None:
            made = ast.Call(expression(name), inner, [])
            given.append(ast.Call(expression("next"), [made], []) if any(find(fixtures[name], ast.Yield)) else made)
        else:
            return None
    return given
