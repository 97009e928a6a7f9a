"""pytest's tests: keep the parameter set that fails, and then call the test like any function."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import argument, callee, changed, describe, elements, ending, string

_RUNNERS = ("pytest.main", "testing.main")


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


def _arguments(script: Script, test: ast.FunctionDef) -> dict[str, ast.expr] | None:
    """None unless each parameter has one value; a fixture has none."""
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
    return values if values.keys() == {each.arg for each in test.args.args} else None


@independent
def call_directly(script: Script) -> Iterator[Edit]:
    runs = [call for call in script.all(ast.Call) if ending(call) in _RUNNERS]
    if len(runs) != 1:
        return
    for test in script.tree.body:
        if not isinstance(test, ast.FunctionDef) or not test.name.startswith("test"):
            continue
        if (values := _arguments(script, test)) is not None:
            call = ast.Call(ast.Name(test.name, ast.Load()), [values[each.arg] for each in test.args.args], [])
            yield Edit(test.name, {**dict.fromkeys(test.decorator_list), script.statement_of(runs[0]): ast.Expr(call)})
