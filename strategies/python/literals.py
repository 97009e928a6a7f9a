"""Shrink numbers and long strings."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import callee, describe, integer, string
from strategies.python.expressions import is_data

_LONG = 80


def _smaller(number: int) -> list[int]:
    """Never 0: an empty tensor is another bug."""
    return [each for each in dict.fromkeys((1, 2, (number + 1) // 2)) if each < number]


def _numbers(script: Script) -> list[ast.Constant]:
    def shrinks(node: ast.Constant) -> bool:
        is_onnx_type = script.in_onnx(node) and callee(script.parent(script.parent(node))) == "tensor"
        return is_onnx_type or not is_data(script, node)

    return [node for node in script.all(ast.Constant) if type(node.value) in (int, float) and shrinks(node)]


@independent
def shrink_everywhere(script: Script) -> Iterator[Edit]:
    """Equal numbers are often one size, in a buffer, a loop and a call, and can only shrink together."""
    groups: dict[int, list[ast.Constant]] = collections.defaultdict(list)
    for node in _numbers(script):
        groups[integer(node) or 0].append(node)
    for limit in (1, 2):
        above = [node for number, nodes in groups.items() if number > limit for node in nodes]
        if len(above) > 1:
            yield Edit(f"no number above {limit}", dict.fromkeys(above, ast.Constant(limit)))
    for number in sorted(groups, reverse=True):
        for new in _smaller(number) if len(groups[number]) > 1 else ():
            yield Edit(f"every {number} -> {new}", dict.fromkeys(groups[number], ast.Constant(new)))


@independent
def shrink(script: Script) -> Iterator[Edit]:
    for node in _numbers(script):
        number = integer(node)
        for new in [1] if number is None else _smaller(number):
            yield Edit(f"{node.value!r} -> {new} in {describe(script.parent(node))}", {node: ast.Constant(new)})
    for node in script.all(ast.Constant):
        if len(string(node) or "") > _LONG and not is_data(script, node):
            yield Edit(describe(node), {node: ast.Constant("")})
