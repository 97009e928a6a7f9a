"""Tensors that a script makes itself: constants and small integers read better than random floats."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, replace
from strategies.core.syntax import argument, callee, changed, describe, dotted, elements, expression, find

# Where numpy's generators take their shape; None where it is all their arguments.
_SHAPE_AT = {"rand": None, "randn": None, "random": 0, "standard_normal": 0, "uniform": 2, "normal": 2}


@independent
def replace_random(script: Script) -> Iterator[Edit]:
    calls = [call for call in script.all(ast.Call) if callee(call) in _SHAPE_AT and dotted(call)]
    for fill in ("ones", "arange"):
        for call in calls:
            if (simpler := _simpler(script, call, fill)) is not None:
                yield replace(call, simpler)


def _simpler(script: Script, call: ast.Call, fill: str) -> ast.expr | None:
    position, library = _SHAPE_AT[callee(call)], dotted(call).partition(".")[0]
    shape = argument(call, position, "size") if position is not None else None
    sizes = elements(shape) if shape else call.args if position is None else []
    if library == "torch" and fill == "ones":
        return changed(call, func=expression("torch.ones"))
    if not sizes or (library != "torch" and ("", "np") not in script.names.definitions):
        return None
    shown = ", ".join(map(ast.unparse, sizes))
    if fill == "ones":
        return expression(f"np.ones(({shown}{',' if find(sizes[0], ast.Starred) else ''}))")
    numbers = [each.value for each in sizes if isinstance(each, ast.Constant) and type(each.value) is int]
    if len(numbers) < len(sizes) or (library == "torch" and call.keywords):
        return None
    counted = f"{'torch' if library == 'torch' else 'np'}.arange({math.prod(numbers)}.0)"
    return expression(counted if len(sizes) == 1 else f"{counted}.reshape({shown})")


@independent
def round_data(script: Script) -> Iterator[Edit]:
    """Written-out floats become small whole numbers: the nearest, or else such as keep their signs and order."""
    for call in script.all(ast.Call):
        if callee(call) not in ("array", "tensor") or not call.args or script.in_onnx(call):
            continue
        floats = {each: each.value for each in find(call.args[0], ast.Constant) if isinstance(each.value, float)}
        floats = {each: value for each, value in floats.items() if math.isfinite(value)}
        ranks = {value: place for place, value in enumerate(sorted({0.0, *floats.values()}))}
        whole = int if len(call.args) > 1 or call.keywords else float  # with no dtype, the point makes it a float
        if floats:
            nearest = {each: ast.Constant(whole(round(value))) for each, value in floats.items()}
            yield Edit(f"round {describe(call)}", nearest)
            yield Edit(f"rank {describe(call)}", {each: ast.Constant(whole(ranks[v])) for each, v in floats.items()})
