"""Write the symbolic sizes of an exported program as the `torch.export.Dim`s that give them again."""

from __future__ import annotations

import collections
import sys
from typing import Any

from .torch_source import placeholders

_AUTO = "torch.export.Dim.AUTO"
_LEAST_AUTO = 2  # torch makes smaller sizes static


class Dims:
    """A `Dim` with a name refuses a graph that constrains it further, and `Dim.AUTO` lets the graph decide.

    So each size is written in the way that the user gave it. A program that was loaded from a file no longer tells:
    there a size has a name where several axes depend on it.
    """

    def __init__(self, program: Any) -> None:
        self._ranges = program.range_constraints
        sizes = [size for node in placeholders(program.graph_module) for size in _symbolic(node).values()]
        self._names = _given_names(sizes[0].node.shape_env) if sizes else {}
        if sizes and not any(sizes[0].node.shape_env.var_to_sources.values()):
            uses = collections.Counter(symbol for size in sizes for symbol in size.node.expr.free_symbols)
            self._names = {symbol: str(symbol) for symbol, count in uses.items() if count > 1}

    def dynamic_axes(self, node: Any) -> dict[int, str]:
        return {axis: self._dim(size.node.expr) for axis, size in _symbolic(node).items()}

    def _dim(self, size: Any) -> str:
        if len(size.free_symbols) != 1:
            return _AUTO
        (symbol,) = size.free_symbols
        if symbol not in self._names:
            bounds = self._bounds(size, _LEAST_AUTO)
            takes_bounds = callable(sys.modules["torch"].export.Dim.AUTO)
            return f"{_AUTO}({', '.join(bounds)})" if bounds and takes_bounds else _AUTO
        offset, scaled = size.as_coeff_Add()
        factor, root = scaled.as_coeff_Mul()
        if root != symbol or not (factor.is_Integer and factor > 0):  # a derived size is linear and increasing
            return _AUTO
        text = f"torch.export.Dim({', '.join([repr(self._names[symbol]), *self._bounds(symbol, 0)])})"
        text = text if factor == 1 else f"{factor} * {text}"
        return f"{text} {'+' if offset > 0 else '-'} {abs(offset)}" if offset else text

    def _bounds(self, size: Any, usual_least: int) -> list[str]:
        bounds, written = self._ranges.get(size), []
        if bounds is not None and bounds.lower.is_Integer and bounds.lower > usual_least:
            written.append(f"min={bounds.lower}")
        if bounds is not None and bounds.upper.is_Integer and bounds.upper < sys.maxsize - 1:
            written.append(f"max={bounds.upper}")
        return written


def _symbolic(node: Any) -> dict[int, Any]:
    sizes = enumerate(getattr(node.meta.get("val"), "shape", ()))
    return {axis: size for axis, size in sizes if not isinstance(size, int) and size.node.expr.free_symbols}


def _given_names(environment: Any) -> dict[Any, str]:
    """The user's name for each symbol. One that only derived sizes use has its name as its source."""
    names = {}
    for symbol, sources in environment.var_to_sources.items():
        for source in sources:
            path = source.name() if callable(source.name) else source.name
            name = environment.source_name_to_debug_name.get(path, path)
            if name.isidentifier():
                names[symbol] = name
    return names
