"""The tensors that a script passes to a graph: finding them, and writing new ones."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from strategies.core.script import Script
from strategies.core.size import STORED
from strategies.core.syntax import callee, changed, expression, statement, string
from strategies.shared.values import Value

# "real" is the content that the value had, where that is known and can matter; else the first of the others.
Fill = Literal["real", "ones", "zeros", "arange", "large", "random"]
Library = Literal["torch", "np"]
# The square of each overflows its type. One such element can do what a long sum of real values did.
LARGE = {"float16": 256, "int8": 100, "uint8": 200, "int16": 256}


def tensor_source(value: Value, sizes: Sequence[int], library: Library, fill: Fill, executes: bool) -> str:
    if not value.is_tensor or (value.text and fill == "real"):
        return value.text
    is_float = "float" in value.dtype
    dtype = _dtype_argument(value.dtype, library)
    if fill == "real" and executes and value.data and set(value.data) == {1}:
        fill = "ones"
    if fill == "real":
        if value.data is not None and len(value.data) == math.prod(sizes) > 0 and (executes or not is_float):
            if library == "np":
                return f"np.array({nested(value.data, sizes)}{dtype})"
            return f"torch.tensor({nested(value.data, sizes)}{'' if value.dtype in ('int64', 'bool') else dtype})"
        if value.stored and executes:
            return f"{library}.load({value.stored!r})"
        fill = "random" if executes else "ones"
        if not is_float:
            fill = "zeros"  # a valid index
    if fill == "random" and is_float:
        return _random(sizes, value.dtype, library)
    if fill == "arange" and math.prod(sizes) > 1 and value.dtype != "bool":
        return _counting(sizes, value.dtype, library)
    if fill == "large" and value.dtype in LARGE:
        extent = sizes[0] if library == "np" and len(sizes) == 1 else tuple(sizes)
        return f"{library}.full({extent}, {LARGE[value.dtype]}{dtype})"
    shape = ", ".join(map(str, sizes))
    if not sizes or (library == "np" and len(sizes) > 1):
        shape = f"({shape})"
    return f"{library}.{'zeros' if fill == 'zeros' else 'ones'}({shape}{dtype})"


def _dtype_argument(dtype: str, library: Library) -> str:
    if library == "np":
        return f", {dtype!r}"
    return "" if dtype == "float32" else f", dtype=torch.{dtype}"


def _random(sizes: Sequence[int], dtype: str, library: Library) -> str:
    shape = ", ".join(map(str, sizes))
    if library == "torch":
        return f"torch.randn({shape or '()'}{_dtype_argument(dtype, library)})"
    return f"np.random.randn({shape}).astype({dtype!r})" if sizes else f"np.array(0.5, {dtype!r})"


def _counting(sizes: Sequence[int], dtype: str, library: Library) -> str:
    count = math.prod(sizes)
    if library == "np":
        flat = f"np.arange({count}, dtype={dtype!r})"
    elif dtype == "float32":
        flat = f"torch.arange({count}.0)"
    else:
        flat = f"torch.arange({count}{'' if dtype == 'int64' else _dtype_argument(dtype, library)})"
    return flat if len(sizes) == 1 else f"{flat}.reshape({', '.join(map(str, sizes))})"


def nested(data: Sequence[float], sizes: Sequence[int]) -> str:
    if not sizes:
        return repr(data[0]) if math.isfinite(data[0]) else f"float('{data[0]}')"
    step = math.prod(sizes[1:])
    return f"[{', '.join(nested(data[index * step : (index + 1) * step], sizes[1:]) for index in range(sizes[0]))}]"


def window(value: Value, old: Sequence[int], ranges: Sequence[range | int], current: ast.expr | None) -> Value:
    """Part of a tensor: a range of each axis, or one index where the axis is dropped."""
    spans = [each if isinstance(each, range) else [each] for each in ranges]
    strides = [math.prod(old[axis + 1 :]) for axis in range(len(old))]
    if value.data is not None and len(value.data) == math.prod(old):
        picked = (sum(map(math.prod, zip(index, strides))) for index in itertools.product(*spans))
        return replace(value, data=tuple(value.data[index] for index in picked), stored="")
    if current is not None and STORED in ast.unparse(current):
        return replace(value, data=None, stored="", text=_sliced(current, ranges))
    return replace(value, data=None, stored="")


def _sliced(current: ast.expr, ranges: Sequence[range | int]) -> str:
    """Slices of slices are merged, so that the text does not grow."""
    if isinstance(current, ast.Subscript) and isinstance(current.slice, ast.Tuple):
        inner, merged = iter(ranges), []
        for part in current.slice.elts:
            if isinstance(part, ast.Slice) and part.lower and part.upper:
                new = next(inner)
                old = range(ast.literal_eval(part.lower), ast.literal_eval(part.upper))
                merged.append(old[new.start : new.stop] if isinstance(new, range) else old[new])
            else:
                merged.append(ast.literal_eval(part))
        current, ranges = current.value, merged
    index = "".join(f"{each.start}:{each.stop}, " if isinstance(each, range) else f"{each}, " for each in ranges)
    return f"{ast.unparse(current)}[{index}]"


def runs_of(script: Script, function: str) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Each `vm["function"](...)`, with its `vm`."""
    for call in script.calls(""):  # a run inside a check may still take its arguments from outside
        if isinstance(call.func, ast.Subscript) and string(call.func.slice) == function:
            yield call, call.func.value


class Arguments:
    """A literal tuple, list or dictionary, or a call's own arguments, with one item for each input of a graph."""

    def __init__(self, holder: ast.Tuple | ast.List | ast.Dict | ast.Call, names: Sequence[str]) -> None:
        self.holder = holder
        self.items = dict(zip(names, _items(holder)))

    @classmethod
    def find(cls, script: Script, node: ast.expr | None, names: Sequence[str]) -> Arguments | None:
        """Looks through a variable, `map(f, items)`, `list(items)`, `items.values()` and `[f(x) for x in items]`."""
        visited = set()
        while node is not None and node not in visited:
            visited.add(node)
            node = script.latest(node)
            if isinstance(node, ast.Tuple | ast.List | ast.Dict):
                return cls(node, names) if len(_items(node)) == len(names) else None
            if isinstance(node, ast.ListComp | ast.GeneratorExp):
                node = node.generators[0].iter
            elif isinstance(node, ast.Call) and callee(node) == "values" and isinstance(node.func, ast.Attribute):
                node = node.func.value
            elif isinstance(node, ast.Call) and callee(node) in ("map", "list", "tuple") and node.args:
                node = node.args[-1]
        return None

    @classmethod
    def of_run(cls, script: Script, function: str, names: Sequence[str]) -> Arguments | None:
        """The arguments of the function's first run."""
        return next((cls.of_call(script, call, names) for call, _ in runs_of(script, function)), None)

    @classmethod
    def of_call(cls, script: Script, call: ast.Call, names: Sequence[str]) -> Arguments | None:
        if len(call.args) == 1 and isinstance(call.args[0], ast.Starred):
            return cls.find(script, call.args[0].value, names)
        return cls(call, names) if len(call.args) == len(names) else None

    def patch(
        self, script: Script, inputs: Mapping[str, Value | None], write: Callable[[Value], str]
    ) -> dict[Any, Any]:
        holder = self.holder
        given = holder.args if isinstance(holder, ast.Call) else []
        wrapper = next((ast.unparse(each.func) for each in given if isinstance(each, ast.Call)), "")
        written = {name: f"{wrapper}({write(value)})" for name, value in inputs.items() if value is not None}
        items = [expression(written[name]) if name in written else self.items[name] for name in inputs]
        if isinstance(holder, ast.Dict):
            new: ast.expr = ast.Dict([ast.Constant(name) for name in inputs], items)
        else:
            new = changed(holder, **{"args" if isinstance(holder, ast.Call) else "elts": items})
        return {**_prerequisites(script, " ".join(written.values())), holder: new}


def _items(holder: ast.Tuple | ast.List | ast.Dict | ast.Call) -> list[ast.expr]:
    if isinstance(holder, ast.Call):
        return holder.args
    return holder.values if isinstance(holder, ast.Dict) else holder.elts


def _prerequisites(script: Script, written: str) -> dict[Any, Any]:
    """Add the import and the seed that newly written tensors need."""
    needed = []
    if "np." in written and ("", "np") not in script.names.definitions:
        needed.append("import numpy as np")
    for draw, seed in (("torch.randn(", "torch.manual_seed(0)"), ("np.random.randn(", "np.random.seed(0)")):
        if draw in written and seed[:-2] not in script.text:
            needed.append(seed)
    first = next((each for each in script.tree.body if not isinstance(each, ast.Import | ast.ImportFrom)), None)
    return {first: [*map(statement, needed), first]} if needed and first else {}
