"""Print modules and read their types.

Only plain `script()` is used: with apache-tvm-ffi 0.1.16, `save_json`, pickling IR and `script(show_meta=True)`
all segfault. So constants print as `metadata[...]`, and their values are collected separately.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .. import versions
from ..shared import graphs, values
from .literals import describe

PARAMETER = "a parameter"


def is_ir(thing: Any) -> bool:
    tvm = versions.tvm()
    return isinstance(thing, (tvm.IRModule, tvm.ir.BaseFunc))


def as_module(thing: Any) -> Any:
    tvm = versions.tvm()
    return thing if isinstance(thing, tvm.IRModule) else tvm.IRModule.from_expr(thing)


def _relax_functions(module: Any) -> dict[str, Any]:
    kind = getattr(getattr(versions.tvm(), "relax", None), "Function", ())  # not every member of the family has Relax
    return {str(name.name_hint): body for name, body in module.functions.items() if isinstance(body, kind)}


def printed(thing: Any) -> graphs.PrintedModule:
    module = as_module(thing)
    text = module.script()
    found: list[Any] = []

    def visit(node: Any) -> None:
        array = versions.constant_array(node)
        if array is not None and array.shape and not any(node.same_as(seen) for seen in found):
            found.append(node)

    if "metadata[" in text:  # numbered in the order in which they are printed
        functions = _relax_functions(module)
        for name in sorted(functions, key=lambda name: text.find(f"def {name}(")):
            versions.tvm().relax.analysis.post_order_visit(functions[name], visit)
    constants = [describe(versions.constant_array(node), f"const{i}", with_data=True) for i, node in enumerate(found)]
    return graphs.PrintedModule(text, tuple(constants), versions.is_well_formed(module))


def variable_types(thing: Any) -> dict[str, dict[str, values.Value]]:
    return {
        name: {versions.name_of(variable): value_of(versions.type_of(variable)) for variable in _variables(function)}
        for name, function in _relax_functions(as_module(thing)).items()
    }


def definitions(thing: Any) -> Iterator[tuple[Any, str, list[Any]]]:
    """Each variable of the Relax functions, with what makes it and the tensors that go into that."""
    for function in _relax_functions(as_module(thing)).values():
        yield from ((parameter, PARAMETER, []) for parameter in function.params)
        for binding in _bindings(function.body):
            yield binding.var, operator_name(binding.value), list(versions.relax().analysis.all_vars(binding.value))


def allocated_shapes(thing: Any) -> Iterator[list[Any]]:
    """Yield the shape of each buffer that a block of the TIR functions allocates."""
    waiting = [function.body for function in as_module(thing).functions.values() if hasattr(function, "body")]
    while waiting:
        statement = waiting.pop()
        yield from (list(buffer.shape) for buffer in getattr(statement, "alloc_buffers", ()))
        inner = (getattr(statement, name, None) for name in ("body", "block", "then_case", "else_case"))
        waiting += [*getattr(statement, "seq", ()), *(each for each in inner if each is not None)]


def operator_name(expression: Any) -> str:
    """Return the name of the Relax operator that an expression calls, or "" if it calls none."""
    operator: Any = getattr(expression, "op", None)
    return str(operator.name).removeprefix("relax.") if type(operator).__name__ == "Op" else ""


def _variables(function: Any) -> list[Any]:
    return [*function.params, *(binding.var for binding in _bindings(function.body))]


def _bindings(body: Any) -> Iterator[Any]:
    for binding in (binding for block in getattr(body, "blocks", []) for binding in block.bindings):
        if type(binding.value).__name__ == "If":
            yield from _bindings(binding.value.true_branch)
            yield from _bindings(binding.value.false_branch)
        yield binding


def value_of(kind: Any) -> values.Value:
    if not type(kind).__name__.startswith("Tensor"):
        return values.Value(text=f'R.Prim("{kind}")' if type(kind).__name__ == "PrimType" else str(kind))
    sizes = getattr(kind.shape, "values", None)
    dtype = versions.dtype_name(kind.dtype)
    if sizes is None or dtype in ("", "void", "None"):
        return values.Value(text=str(kind))
    return values.Value(tuple(map(_size, sizes)), dtype)


def _size(size: Any) -> int | str:
    if type(size).__name__ == "IntImm":
        return int(size.value)
    return re.sub(r"T\.int64\((\d+)\)", r"\1", str(size).splitlines()[-1])
