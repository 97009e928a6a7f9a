"""Write a flattened schedule as a person would, once it is known which primitives stay."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import argument, assignment, callee, dotted, elements, expression, find, integer, string

_MARKING = ("unroll", "vectorize", "parallel", "bind", "annotate")  # these leave every loop where it is
_Loop = tuple[str, int]  # a block, and a depth among its loops


def _loop(node: ast.AST) -> _Loop | None:
    """For `sch.get_loops("B")[1]`."""
    if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Call) and callee(node.value) == "get_loops":
        block, depth = string(next(iter(node.value.args), None)), integer(node.slice)
        if block is not None and depth is not None:
            return block, depth
    return None


def _after_split(known: dict[_Loop, str], split: _Loop, names: list[str]) -> dict[_Loop, str]:
    block, depth = split
    same = {at: name for (of, at), name in known.items() if of == block}
    outer = {(block, at): name for at, name in same.items() if at < depth}
    inner = {(block, at + len(names) - 1): name for at, name in same.items() if at > depth}
    return {**outer, **inner, **{(block, at): name for at, name in enumerate(names, depth)}}


def _after_reorder(known: dict[_Loop, str], loops: list[_Loop]) -> dict[_Loop, str]:
    moved = {new: known[old] for new, old in zip(sorted(loops), loops) if old in known}
    return {**{loop: name for loop, name in known.items() if loop not in loops}, **moved}


@independent
def name_loops(script: Script) -> Iterator[Edit]:
    """The loops that a `split` returns take the place of looking them up again."""
    taken = {name.id for name in script.all(ast.Name)}
    fresh = (name for name in itertools.chain("ijkl", (f"i{n}" for n in itertools.count())) if name not in taken)
    known: dict[_Loop, str] = {}
    results: dict[ast.Expr, list[str]] = {}
    uses: dict[ast.AST, str] = {}
    for statement in script.all(ast.Expr):
        call = statement.value
        if not isinstance(call, ast.Call) or not dotted(call).startswith("sch."):
            continue
        loops = {node: loop for node in find(call, ast.Subscript) if (loop := _loop(node))}
        uses |= {node: known[loop] for node, loop in loops.items() if loop in known}
        factors = argument(call, 1, "factors")
        if callee(call) == "split" and factors and len(loops) == 1:
            results[statement] = [next(fresh) for _ in elements(factors)]
            known = _after_split(known, next(iter(loops.values())), results[statement])
        elif callee(call) == "reorder":
            known = _after_reorder(known, list(loops.values()))
        elif callee(call) not in _MARKING:
            known = {}
    patch: dict[Any, Any] = {node: expression(name) for node, name in uses.items()}
    for statement, names in results.items():
        if not set(names).isdisjoint(uses.values()):
            patch[statement] = assignment(expression(", ".join(names)), statement.value)
    if patch:
        yield Edit("loops", patch)
