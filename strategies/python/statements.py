"""Delete statements and unwrap blocks."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, remove, replace
from strategies.core.syntax import (
    assignment,
    changed,
    describe,
    dotted,
    elements,
    expression,
    find,
    is_graph_function,
    is_launch,
    reads,
    writes,
)

_REPORTING = re.compile(r"print$|pprint|(log|logger|logging|LOG)\.|warnings\.|.*\.(show|flush)$")


@independent
def delete_reporting(script: Script) -> Iterator[Edit]:
    for statement in script.all(ast.Expr):
        if isinstance(statement.value, ast.Constant) or _REPORTING.match(dotted(statement.value)):
            yield remove(statement)


@independent
def delete(script: Script) -> Iterator[Edit]:
    """The last first, so that a use goes before its definition."""
    for statement in reversed(script.all(ast.stmt)):
        holder = script.parent(statement)
        if isinstance(statement, ast.Pass):
            is_needed = len(getattr(holder, "body", [])) == 1
        else:
            is_result = is_graph_function(holder) and isinstance(statement, ast.Return)
            is_needed = is_result or _is_needed(script, statement)
        if not is_needed:
            yield remove(statement)


def _is_needed(script: Script, statement: ast.stmt) -> bool:
    """The only definition of a name in use. Leaving these out lets neighbours go together."""
    if isinstance(statement, ast.FunctionDef) and statement.name == "forward":
        return True
    defined = [statement, *getattr(statement, "names", []), *getattr(statement, "targets", [])]
    nodes = [node for node in defined if isinstance(node, ast.AST)]
    return any(script.names.uses_of(node) and len(script.names.definitions_of(node)) == 1 for node in nodes)


@independent
def keep_imports(script: Script) -> Iterator[Edit]:
    """A crash in loading libraries needs nothing else, and each of its candidates costs a fresh process."""
    imports = [changed(each) for each in script.all(ast.stmt) if isinstance(each, ast.Import | ast.ImportFrom)]
    if imports and not script.facts.reaches_tvm:
        yield Edit("imports", {**dict.fromkeys(script.tree.body), script.tree.body[0]: imports})


@independent
def delete_imported_names(script: Script) -> Iterator[Edit]:
    for alias in script.all(ast.alias):
        if len(getattr(script.parent(alias), "names", [])) > 1 and not script.names.uses_of(alias):
            yield remove(alias)


@independent
def unwrap(script: Script) -> Iterator[Edit]:
    for block in script.all(ast.stmt):
        bodies: list[list[ast.stmt]] = []
        if isinstance(block, ast.If):
            bodies = [block.body, block.orelse]
        elif isinstance(block, ast.Try):
            bodies = [[*block.body, *block.orelse]]
        elif isinstance(block, ast.With | ast.While) and not is_launch(block):
            bodies = [block.body]
            items = block.items if isinstance(block, ast.With) else []
            yield from (remove(item) for item in items if len(items) > 1)
        elif isinstance(block, ast.For) and not script.in_tir(block):
            bodies = [block.body, *([assignment(block.target, item), *block.body] for item in _items(script, block))]
        for index, body in enumerate(filter(None, bodies)):
            yield Edit(f"{describe(block)} {index}", {block: body})


def _items(script: Script, loop: ast.For) -> list[ast.expr]:
    """The one that the run ended in, where that was seen; then the first and the last."""
    items = script.resolved(loop.iter)
    seen = [script.facts.seen.get(describe(name)) for name in elements(loop.target)]
    found = [expression(", ".join(filter(None, seen)))] if seen and all(seen) else []
    if isinstance(items, ast.List | ast.Tuple):
        return [*found, *items.elts[:1], *items.elts[1:][-1:]]
    return [*found, expression("0" if dotted(items) == "range" else f"next(iter({ast.unparse(loop.iter)}))")]


@independent
def unpack_assignments(script: Script) -> Iterator[Edit]:
    """`a, b = x, y` becomes two assignments, which can then go one at a time."""
    for statement in script.all(ast.Assign):
        targets, values = statement.targets[0], script.resolved(statement.value)
        if not isinstance(targets, ast.Tuple) or not isinstance(values, ast.Tuple | ast.List):
            continue
        is_swap = any(name.id in writes(targets) for name in reads(values))
        if len(targets.elts) == len(values.elts) and not is_swap and not find(statement, ast.Starred):
            yield replace(statement, list(map(assignment, targets.elts, values.elts)))


@independent
def drop_targets(script: Script) -> Iterator[Edit]:
    """`x = f()` becomes `f()` where nothing reads that `x`, and so does `return f()`."""
    for statement in script.all(ast.stmt):
        if script.in_graph(statement) or script.in_tir(statement):
            continue
        if isinstance(statement, ast.Return) and isinstance(statement.value, ast.Call):
            yield replace(statement, ast.Expr(statement.value))
        elif (
            isinstance(statement, ast.Assign) and writes(statement.targets[0]) and isinstance(statement.value, ast.Call)
        ):
            uses = [use for name in find(statement.targets[0], ast.Name) for use in script.names.uses_of(name)]
            if all(use.lineno <= (statement.end_lineno or 0) for use in uses):
                yield replace(statement, ast.Expr(statement.value))


@independent
def merge_imports(script: Script) -> Iterator[Edit]:
    first: dict[tuple[ast.AST, str | None], ast.ImportFrom] = {}
    for statement in script.all(ast.ImportFrom):
        earlier = first.setdefault((script.parent(statement), statement.module), statement)
        if earlier is not statement:
            last = earlier.names[-1]
            yield Edit(describe(statement), {last: [last, *statement.names], statement: None})
