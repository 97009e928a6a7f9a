"""Neighbours of a reduced script, each with one thing changed, from which its trigger can be told."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from strategies.changes.change import Change
from strategies.core.script import Script
from strategies.core.size import is_bare_layer
from strategies.core.strategy import candidate
from strategies.core.syntax import callee, changed, integer, is_build, string
from strategies.graph.dataflow import Graph
from strategies.graph.forms import all_graphs
from strategies.shared.values import Value

_DTYPES = {"float": ("float32", "float16", "float64"), "int": ("int32", "int64", "int8")}
_SIBLINGS = (
    ("add", "subtract", "multiply"),
    ("minimum", "maximum"),
    ("min", "max"),
    ("sum", "mean"),
    ("divide", "floor_divide", "floor_mod"),
    ("tril", "triu"),
    ("argmax", "argmin"),
    ("softmax", "log_softmax"),
    *((f"avg_pool{n}d", f"max_pool{n}d") for n in (1, 2, 3)),
    ("Add", "Sub", "Mul"),
    ("Min", "Max"),
    ("Div", "Mod"),
    ("ArgMax", "ArgMin"),
    ("ReduceSum", "ReduceMean", "ReduceMax"),
    ("AveragePool", "MaxPool"),
    ("Softmax", "LogSoftmax"),
)
_Variation = tuple[str, str, str, dict[Any, Any]]  # what, the value that it had, its new value, and the patch


def of(script: Script) -> list[list[Change]]:
    """In groups, each of which varies one thing."""
    graphs = [graph for graph in all_graphs(script) if graph.parameters]
    changes = [*_sizes(graphs), *_dtypes(graphs), *_values(graphs)] if graphs else [*_numbers(script), *_names(script)]
    changes += [*_attributes(script), *_operators(script), *_targets(script)]
    return [list(group) for _, group in itertools.groupby(_made(script, changes), lambda each: each.what)]


def of_target(script: Script) -> list[Change]:
    return list(_made(script, _targets(script)))


def _made(script: Script, variations: Iterable[_Variation]) -> Iterator[Change]:
    for what, was, value, patch in variations:
        new = candidate(script, patch)
        if new and new.text != script.text:
            yield Change(what, value, f"Change the {what}: `{was}` becomes `{value}`.", new.text, was)


def _tensors(graphs: list[Graph]) -> list[Value]:
    return [graph.value(name) for graph in graphs for name in graph.parameters if graph.value(name).is_tensor]


def _with_inputs(graphs: list[Graph], new: Callable[[Value], Value]) -> dict[Any, Any]:
    patch = {}
    for graph in graphs:
        old = {name: graph.value(name) for name in graph.parameters}
        inputs = {name: new(value) if value.is_tensor and new(value) != value else None for name, value in old.items()}
        patch.update(graph.write(replace(graph.unchanged(), inputs=inputs)))
    return patch


def _resized(value: Value, old: int, new: int) -> Value:
    if not value.shape or value.shape[-1] != old:
        return value
    shape = (*value.shape[:-1], new)
    count = math.prod(size if isinstance(size, int) else 2 for size in shape)
    return replace(value, shape=shape, data=value.data and tuple(itertools.islice(itertools.cycle(value.data), count)))


def _sizes(graphs: list[Graph]) -> Iterator[_Variation]:
    old = next((value.shape[-1] for value in _tensors(graphs) if value.shape), None)
    if isinstance(old, int):
        for new in _near(old):
            yield "last dimension", str(old), str(new), _with_inputs(graphs, partial(_resized, old=old, new=new))


def _near(number: int) -> list[int]:
    return [each for each in dict.fromkeys((number + 1, 4, 5, 8, number - 1)) if 0 < each != number]


def _others(dtype: str) -> list[str]:
    return [each for kind, dtypes in _DTYPES.items() if kind in dtype for each in dtypes if each != dtype][:2]


def _dtypes(graphs: list[Graph]) -> Iterator[_Variation]:
    for old in [value.dtype for value in _tensors(graphs)][:1]:
        for new in _others(old):
            yield "dtype", old, new, _with_inputs(graphs, partial(_retyped, old=old, new=new))


def _retyped(value: Value, old: str, new: str) -> Value:
    return replace(value, dtype=new) if value.dtype == old else value


def _values(graphs: list[Graph]) -> Iterator[_Variation]:
    data = [item for value in _tensors(graphs) for item in value.data or ()]
    if graphs[0].script.facts.executes and data:
        was = "as given" if all(map(math.isfinite, data)) else "with NaN or infinity"
        for name, item in (("all 1", 1), ("all -2", -2)):
            yield "input", was, name, _with_inputs(graphs, partial(_filled, item=item))


def _filled(value: Value, item: int) -> Value:
    return replace(value, data=value.data and (item,) * len(value.data))


def _numbers(script: Script) -> Iterator[_Variation]:
    """A kernel has no inputs apart from its body, so each size changes wherever it stands."""
    numbers = [node for node in script.all(ast.Constant) if (integer(node) or 0) > 1 and script.in_tir(node)]
    for old in sorted({integer(node) or 0 for node in numbers}, reverse=True)[:2]:
        for new in _near(old)[:4]:
            patch = {node: ast.Constant(new) for node in numbers if node.value == old}
            yield f"value in place of {old}", str(old), str(new), patch


def _names(script: Script) -> Iterator[_Variation]:
    written = [node for node in script.all(ast.Constant) if re.fullmatch(r"(float|int)\d+", string(node) or "")]
    for old in [str(node.value) for node in written][:1]:
        for new in _others(old):
            yield "dtype", old, new, {node: ast.Constant(new) for node in written if node.value == old}


def _operator_calls(script: Script) -> list[ast.Call]:
    return [call for call in script.all(ast.Call) if script.in_graph(call) or is_bare_layer(script, call)]


def _attributes(script: Script) -> Iterator[_Variation]:
    for attribute in (each for call in _operator_calls(script) for each in call.keywords):
        old = integer(attribute.value)
        if old is None:
            continue
        for new in (old + 1, old - 1):
            yield f"`{attribute.arg}`", str(old), str(new), {attribute.value: ast.Constant(new)}


def _operators(script: Script) -> Iterator[_Variation]:
    for call in _operator_calls(script)[-1:]:
        old = callee(call)
        for new in next((names for names in _SIBLINGS if old in names), ()):
            if new != old and isinstance(call.func, ast.Attribute):
                yield "operator", old, new, {call.func: changed(call.func, attr=new)}


def _targets(script: Script) -> Iterator[_Variation]:
    """Another target compiles here, but cannot run."""
    if script.facts.executes:
        return
    for node in script.all(ast.Constant):
        if string(node) in ("llvm", "cuda") or (string(node) == "c" and _is_target(script, node)):
            new = "c" if node.value == "llvm" else "llvm"
            yield "target", str(node.value), new, {node: ast.Constant(new)}


def _is_target(script: Script, node: ast.AST) -> bool:
    """Or one of several that a loop tries."""
    holder = script.parent(node)
    if isinstance(holder, ast.Tuple | ast.List):
        return "llvm" in map(string, holder.elts)
    return is_build(holder) or callee(holder) == "Target" or getattr(holder, "arg", "") == "target"
