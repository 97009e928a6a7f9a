"""Shrink numbers and long strings."""

from __future__ import annotations

import ast
import collections
import itertools
import math
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import callee, describe, integer, is_pass, string
from strategies.python.expressions import is_data

_LONG = 80
_PAIRED = 3  # of the largest numbers, this many are tried in pairs


def _smaller(number: int) -> list[int]:
    """Never 0: an empty tensor is another bug."""
    return [each for each in dict.fromkeys((1, 2, (number + 1) // 2)) if each < number]


def _numbers(script: Script) -> list[ast.Constant]:
    def shrinks(node: ast.Constant) -> bool:
        is_onnx_type = script.in_onnx(node) and callee(script.parent(script.parent(node))) == "tensor"
        return (is_onnx_type or not is_data(script, node)) and not _is_setting_of_a_pass(script, node)

    return [node for node in script.all(ast.Constant) if type(node.value) in (int, float) and shrinks(node)]


def _is_setting_of_a_pass(script: Script, number: ast.Constant) -> bool:
    """Such a number may be dropped for its default. A value that nobody uses, such as 1 bit, fails for itself."""
    user = next(each for each in script.ancestors(number) if isinstance(each, ast.Call | ast.stmt))
    if isinstance(user, ast.Assign):
        calls = (script.parent(use) for use in script.names.uses_of(user.targets[0]))
        return any(is_pass(each) or is_pass(script.parent(each)) for each in calls)
    return is_pass(user)


def _by_value(script: Script) -> dict[int, list[ast.Constant]]:
    groups: dict[int, list[ast.Constant]] = collections.defaultdict(list)
    for node in _numbers(script):
        groups[integer(node) or 0].append(node)
    return groups


def _related(numbers: list[int]) -> Iterator[dict[int, int]]:
    """New values for some of these ascending numbers, which keep their order, their ratios, or their remainders."""
    yield {number: place for place, number in enumerate(numbers, 2)}
    yield {number: min(number, 2**place) for place, number in enumerate(numbers, 1)}
    for low, high in itertools.combinations(numbers[-_PAIRED:], 2):
        divisor = math.gcd(low, high)
        yield {low: 2, high: 3 if high % low else 4}
        yield {low: low // divisor, high: high // divisor}
    yield {number: number // 2 for number in numbers if number % 2 == 0 and number > 2}


@independent
def shrink_related(script: Script) -> Iterator[Edit]:
    """A width may have to stay above a thread count, or a size a multiple of a scale."""
    groups = _by_value(script)
    for mapping in _related(sorted(number for number in groups if number > 1)):
        smaller = {old: new for old, new in mapping.items() if new < old}
        if len(smaller) > 1:
            patch = {node: ast.Constant(new) for old, new in smaller.items() for node in groups[old]}
            yield Edit(", ".join(f"{old} -> {new}" for old, new in smaller.items()), patch)


@independent
def shrink_everywhere(script: Script) -> Iterator[Edit]:
    """Equal numbers are often one size, in a buffer, a loop and a call, and can only shrink together."""
    groups = _by_value(script)
    for limit in (1, 2):
        above = [node for number, nodes in groups.items() if number > limit for node in nodes]
        if len(above) > 1:
            yield Edit(f"no number above {limit}", dict.fromkeys(above, ast.Constant(limit)))
    for number in sorted(groups, reverse=True):
        if len(groups[number]) < 2:
            continue
        for new in _smaller(number):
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
