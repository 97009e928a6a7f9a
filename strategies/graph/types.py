"""Edits to the shapes, dtypes and contents of a graph's inputs. Every later value follows from them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from strategies.core.script import Patch, Script
from strategies.core.strategy import Edit, Propose, independent
from strategies.graph.dataflow import Graph, Plan
from strategies.graph.onnx_form import OnnxForm, is_index
from strategies.graph.structure import Reader, planned
from strategies.graph.tensors import LARGE, Fill, window
from strategies.shared.values import Size, Value

Choice = TypeVar("Choice")
_FEW = 6  # with more inputs than this, editing one input's axis at a time takes too many candidates


@dataclass(frozen=True)
class Resize:
    """Keep part of the axes that match. Axes count from the end, as in broadcasting."""

    keep: range | None  # None drops the axis
    name: str | None = None
    axis: int | None = None
    size: int | None = None
    last_axis_only: bool = False

    def __call__(self, name: str, axis: int, size: int) -> range | int:
        if self.name not in (None, name) or self.axis not in (None, axis) or self.size not in (None, size):
            return range(size)
        if self.keep is None or (self.last_axis_only and axis != -1):
            return 0
        return range(self.keep.start, min(self.keep.stop, size))


def _reshaped(graph: Graph, name: str, rule: Resize) -> Value | None:
    value = graph.value(name)
    if value.shape is None:
        return None
    sizes, rank = graph.sizes(value), len(value.shape)
    parts = [rule(name, axis - rank, size) if size else range(0) for axis, size in enumerate(sizes)]
    shape: list[Size] = []
    dynamic = []
    for axis, part in enumerate(parts):
        if isinstance(part, range):
            symbol = value.shape[axis]
            if axis in value.dynamic:  # torch.export makes sizes 0 and 1 static
                if len(part) < 2:
                    part = range(min(2, sizes[axis]))
                parts[axis] = part
                dynamic.append(len(shape))
            elif isinstance(symbol, str):
                parts[axis] = range(sizes[axis])
            shape.append(symbol if isinstance(symbol, str) else len(part))
    if tuple(shape) == value.shape:
        return None
    current = graph.arguments.items.get(name) if graph.arguments else None
    return replace(window(value, sizes, parts, current), shape=tuple(shape), dynamic=tuple(dynamic))


def _retyped(graphs: list[Graph], new: Callable[[Graph, str, Choice], Value | None], choice: Choice) -> Patch:
    patch: dict[Any, Any] = {}
    for graph in graphs:
        inputs = {name: new(graph, name, choice) for name in graph.parameters}
        if any(inputs.values()):
            patch.update(graph.write(replace(graph.unchanged(), inputs=inputs)))
    return patch


def _resizes(graphs: list[Graph]) -> Iterator[Resize]:
    """Boldest first."""
    inputs = [(name, graph.sizes(graph.value(name))) for graph in graphs for name in graph.parameters]
    rank = max((len(sizes) for _, sizes in inputs), default=0)
    if rank > 1:
        yield Resize(range(1), last_axis_only=True)
    yield from (Resize(range(limit)) for limit in (1, 2, 4))
    yield from (Resize(None, axis=axis) for axis in range(-rank, 0) if rank > 1)
    places = [Resize(None, size=size) for size in sorted({size for _, sizes in inputs for size in sizes}, reverse=True)]
    if len(inputs) <= _FEW:
        for name, sizes in inputs:
            places += [Resize(None, name, axis, size) for axis, size in enumerate(sizes, -len(sizes))]
            if len(inputs) > 1 and len(sizes) > 1:
                yield Resize(range(1), name, last_axis_only=True)
                yield Resize(None, name, -len(sizes))
    for place in places:
        old = place.size or 0
        yield from (replace(place, keep=range(new)) for new in dict.fromkeys((1, 2, (old + 1) // 2)) if new < old)
        if old > 1 and graphs[0].script.facts.executes:  # the element that matters may be in the other half
            yield replace(place, keep=range(old // 2, old))


def shrink_shapes(read: Reader) -> Propose:
    """Each edit applies to all functions at once, so that a caller and its callee still agree."""

    def edits(script: Script) -> Iterator[Edit]:
        graphs = list(read(script))
        for rule in _resizes(graphs):
            if patch := _retyped(graphs, _reshaped, rule):
                yield Edit(repr(rule), patch)

    return independent(edits)


def simplify_types(read: Reader) -> Propose:
    """Make a symbolic dimension a constant, and a dtype float32."""

    def edits(script: Script) -> Iterator[Edit]:
        graphs = list(read(script))
        values = [graph.value(name) for graph in graphs for name in graph.parameters]
        symbols = tuple(dict.fromkeys(size for value in values for size in value.shape or () if isinstance(size, str)))
        if symbols:
            for chosen in dict.fromkeys([symbols, *((symbol,) for symbol in symbols)]):
                yield Edit(f"dynamic dimension {', '.join(chosen)}", _retyped(graphs, _static, chosen))
        for dtype in dict.fromkeys(value.dtype for value in values if value.dtype not in ("", "float32")):
            yield Edit(f"{dtype} -> float32", _retyped(graphs, _float, dtype))

    return independent(edits)


def _static(graph: Graph, name: str, symbols: tuple[str, ...]) -> Value | None:
    value = graph.value(name)
    shape = tuple(size if old in symbols else old for old, size in zip(value.shape or (), graph.sizes(value)))
    return replace(value, shape=shape) if value.shape and shape != value.shape else None


def _float(graph: Graph, name: str, dtype: str) -> Value | None:
    value = graph.value(name)
    return replace(value, dtype="float32", data=None, stored="") if value.dtype == dtype else None


def fill_inputs(read: Reader, fill: Fill) -> Propose:
    """Give inputs simple contents; or, with "real", write out the contents that were loaded from a file."""

    def items(graph: Graph) -> Iterable[tuple[str, str]]:
        given = graph.arguments.items if graph.arguments and (graph.script.facts.executes or fill == "zeros") else {}
        tensors = [name for name in given if graph.value(name).is_tensor]
        if fill == "large":
            tensors = [name for name in tensors if graph.value(name).dtype in LARGE]
        return [(name, name) for name in tensors if fill != "real" or graph.value(name).data is not None]

    def plan(graph: Graph, names: list[str]) -> Plan:
        inputs = {name: graph.value(name) if name in names else None for name in graph.parameters}
        return replace(graph.unchanged(), inputs=inputs, fill=fill)

    return planned(read, items, plan)


def constants_to_inputs(read: Reader) -> Propose:
    """An ONNX initializer becomes an input."""

    def items(graph: Graph) -> Iterable[tuple[str, str]]:
        names = graph.constants if isinstance(graph, OnnxForm) else ()
        return [(name, name) for name in names if graph.value(name).is_tensor and not is_index(graph.value(name))]

    def plan(graph: Graph, names: list[str]) -> Plan:
        return replace(graph.unchanged(), inputs={**graph.unchanged().inputs, **{n: graph.value(n) for n in names}})

    return planned(read, items, plan)
