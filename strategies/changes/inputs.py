"""The edits to a graph's inputs that lead to its neighbours."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from strategies.changes.edits import Alteration, literals, near, rewritten
from strategies.core.script import Patch, Script
from strategies.core.syntax import string
from strategies.graph import onnx_form
from strategies.graph.dataflow import Graph
from strategies.graph.forms import all_graphs
from strategies.shared.graphs import ONNX_DTYPES
from strategies.shared.values import Value

_SIMILAR_DTYPES = {"float": ("float32", "float16", "float64"), "int": ("int32", "int64", "int8")}
_MOST_WRITTEN = 3  # elements of a constant; a twin differs in only a few tokens


def _graphs_with_inputs(script: Script) -> list[Graph]:
    return [graph for graph in all_graphs(script) if graph.parameters]


def _tensors(script: Script) -> list[Value]:
    given = (graph.value(name) for graph in all_graphs(script) for name in graph.parameters)
    return [value for value in given if value.is_tensor]


def _with_inputs(script: Script, new: Callable[[Value], Value]) -> Patch:
    patch: dict[Any, Any] = {}
    for graph in _graphs_with_inputs(script):
        old = {name: graph.value(name) for name in graph.parameters}
        inputs = {name: new(value) if value.is_tensor and new(value) != value else None for name, value in old.items()}
        patch.update(graph.write(replace(graph.unchanged(), inputs=inputs)))
    return patch


def last_dimensions(script: Script) -> Iterator[Alteration]:
    old = next((value.shape[-1] for value in _tensors(script) if value.shape), None)
    if isinstance(old, int):
        for new in near(old):
            yield Alteration(str(old), str(new), _with_inputs(script, partial(_resized, old=old, new=new)))


def _resized(value: Value, old: int, new: int) -> Value:
    if not value.shape or value.shape[-1] != old:
        return value
    shape = (*value.shape[:-1], new)
    count = math.prod(size if isinstance(size, int) else 2 for size in shape)
    return replace(value, shape=shape, data=value.data and tuple(itertools.islice(itertools.cycle(value.data), count)))


def values(script: Script) -> Iterator[Alteration]:
    data = [item for value in _tensors(script) for item in value.data or ()]
    if script.facts.executes and data:
        was = "as given" if all(map(math.isfinite, data)) else "with NaN or infinity"
        for item in (1, -2):
            yield Alteration(was, f"all {item}", _with_inputs(script, partial(_filled, item=item)))


def _filled(value: Value, item: int) -> Value:
    return replace(value, data=value.data and (item,) * len(value.data))


def similar_dtypes(script: Script) -> Iterator[Alteration]:
    """Vary the dtype of the first input, or else the first dtype that the script writes."""
    if not _graphs_with_inputs(script):
        written = literals(script, lambda node: re.fullmatch(r"(float|int)\d+", string(node) or ""))
        if old := next(iter(written), ""):
            yield from rewritten(written[old], old, _similar_to(old))
    elif tensors := _tensors(script):
        old = tensors[0].dtype
        for new in _similar_to(old):
            yield Alteration(old, new, _with_inputs(script, partial(_retyped, old=old, new=new)))


def _similar_to(dtype: str) -> list[str]:
    """An integer that fails may pass as a float, which says more than that it passes as another integer."""
    alike = [each for kind, dtypes in _SIMILAR_DTYPES.items() if kind in dtype for each in dtypes if each != dtype][:2]
    return alike if "float" in dtype else ["float32", *alike]


def _retyped(value: Value, old: str, new: str) -> Value:
    return replace(value, dtype=new) if value.dtype == old else value


def other_dtypes(script: Script) -> Iterator[Alteration]:
    """Change the dtype of all inputs that have it, and then that of one input alone."""
    for old in dict.fromkeys(value.dtype for value in _tensors(script)):
        for new in (each for each in ("float32", "int64", "int32") if each != old):
            yield Alteration(old, new, _with_inputs(script, partial(_retyped, old=old, new=new)), "dtype")
    for graph, name, value in _inputs(script):
        for new in {each.dtype for each in _tensors(script)} - {value.dtype} if value.is_tensor else ():
            yield Alteration(value.dtype, new, _with(graph, name, replace(value, dtype=new)), f"dtype of `{name}`")


def _inputs(script: Script) -> list[tuple[Graph, str, Value]]:
    return [(graph, name, graph.value(name)) for graph in all_graphs(script) for name in graph.parameters]


def _with(graph: Graph, name: str, value: Value) -> Patch:
    return graph.write(replace(graph.unchanged(), inputs={**dict.fromkeys(graph.parameters), name: value}))


def ranks(script: Script) -> Iterator[Alteration]:
    """Give an input of unknown rank a shape; and add axes of one element to all inputs, and then to each alone."""
    for graph, name, value in _inputs(script):
        if not value.is_tensor and (dtype := _dtype_in(value.text)):
            for shape in ((2,), (2, 2)):
                yield Alteration(
                    "unknown", str(list(shape)), _with(graph, name, Value(shape, dtype)), f"shape of `{name}`"
                )
    if tensors := _tensors(script):
        rank = len(tensors[0].shape or ())
        for added in (1, 2, -1):
            if rank + added >= 0:
                yield Alteration(str(rank), str(rank + added), _with_inputs(script, partial(_with_axes, added=added)))
    for graph, name, value in _inputs(script) if len(tensors) > 1 else ():
        for added in (1, -1) if value.is_tensor else ():
            new = _with_axes(value, added)
            shapes = (str(list(each.shape or ())) for each in (value, new))
            yield Alteration(next(shapes), next(shapes), _with(graph, name, new), f"shape of `{name}`")


def _dtype_in(text: str) -> str:
    """Return the dtype in a type of Relax or of ONNX that has no shape."""
    if text.startswith("R.Tensor"):
        return next(iter(re.findall(r'"(\w+)"', text)), "float32")
    return ONNX_DTYPES.get(text.removesuffix("[]"), "")


def _with_axes(value: Value, added: int) -> Value:
    shape = value.shape or ()
    if added < 0:
        return replace(value, shape=shape[1:]) if shape[:1] == (1,) and not value.dynamic else value
    return replace(value, shape=(1,) * added + shape, dynamic=tuple(axis + added for axis in value.dynamic))


def constants(script: Script) -> Iterator[Alteration]:
    """Make an initializer of each small input of an ONNX graph. Many converters take only a constant."""
    for graph, name, value in _inputs(script):
        count = math.prod(graph.sizes(value))
        if not isinstance(graph, onnx_form.OnnxForm) or not value.is_tensor or count > _MOST_WRITTEN:
            continue
        fixed = replace(value, shape=graph.sizes(value), data=value.data or (1,) * count)
        patch = graph.write(
            replace(graph.unchanged(), inputs={each: None for each in graph.parameters if each != name})
        )
        first: ast.stmt = graph.function.body[0]
        patch[first] = [onnx_form.constant(name, fixed), patch.get(first, first)]
        yield Alteration("an input", "a constant", patch, f"kind of `{name}`")
