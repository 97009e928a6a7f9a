"""The means of converting a node of an exported program. `block.py` runs this text, and copies parts of it for users.

So it uses nothing of ours, and is spelt for the newest TVM. A means raises where it does not apply.
"""

from __future__ import annotations

import functools
import operator
import types
from typing import Any
from unittest import mock

import numpy
import torch
import tvm
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree
from tvm import relax


def mends() -> dict[str, Any]:
    return {}


def import_model(importer: Any, program: Any, custom_convert_map: Any = None, **options: Any) -> Any:
    return importer(program, custom_convert_map={**mends(), **(custom_convert_map or {})}, **options)


def import_by_form(importer: Any, program: Any, custom_convert_map: Any = None, **options: Any) -> Any:
    converters = {form.partition("(")[0]: convert for form in mends()}
    return importer(program, custom_convert_map={**converters, **(custom_convert_map or {})}, **options)


def import_by_patching(importer: Any, program: Any, **options: Any) -> Any:
    """This release of TVM takes no `custom_convert_map`."""
    importing = relax.frontend.torch.exported_program_translator.ExportedProgramImporter

    class Importer(importing):  # type: ignore[misc, valid-type]
        def __init__(self) -> None:
            super().__init__()
            for form in mends():
                self.convert_map[form.partition("(")[0]] = functools.partial(convert, importer=self)

    with mock.patch(f"{importing.__module__}.ExportedProgramImporter", Importer):
        return importer(program, **options)


def with_aligned_weights(program: Any) -> Any:
    for weight in (*program.state_dict.values(), *program.constants.values()):
        if weight.data_ptr() % 64:
            weight.data = weight.data.clone()
    return program


def convert(node: Any, importer: Any) -> Any:
    means = next(filter(None, map(mends().get, forms_of(node))), as_tvm_does)
    return means(node, importer)


def forms_of(node: Any) -> list[str]:
    """Return the keys under which `mends` may list a node: with all its arguments, with its dtypes, and bare."""

    def described(operand: Any) -> str:
        traced = operand.meta.get("val")
        return f"{dtype_of(traced)}{list(traced.shape)}" if torch.is_tensor(traced) else str(traced)

    args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), described)
    arguments = ", ".join([*map(str, args), *(f"{name}={value}" for name, value in kwargs.items())])
    dtypes = ", ".join(described(each).partition("[")[0] for each in node.all_input_nodes)
    name = node.target.__name__
    return [f"{name}({arguments})".replace("'", ""), f"{name}({dtypes}, ...)", name]


def dtype_of(traced: Any) -> str:
    """TVM has no complex numbers, so a pair of real ones stands for each."""
    return str(traced.dtype.to_real()).removeprefix("torch.")


def is_tensor(value: Any) -> bool:
    return isinstance(getattr(value, "ty", None), relax.TensorType)


def as_tvm_does(node: Any, importer: Any) -> Any:
    return importer.create_convert_map()[node.target.__name__](node)


def size_in_tvm(size: Any, importer: Any) -> Any:
    """Return TVM's expression for one of PyTorch's symbolic sizes. Raise LookupError if it has none."""
    expression = size.node.expr if isinstance(size, torch.SymInt) else size
    if isinstance(expression, int) or expression.is_Integer:
        return tvm.tirx.const(int(expression), "int64")
    operators = {"Add": operator.add, "Mul": operator.mul, "Max": tvm.tirx.max, "Min": tvm.tirx.min}
    operators.update(FloorDiv=operator.floordiv, Mod=operator.mod, PythonMod=operator.mod)
    if combine := operators.get(type(expression).__name__):
        return functools.reduce(combine, [size_in_tvm(each, importer) for each in expression.args])
    if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
        return functools.reduce(operator.mul, [size_in_tvm(expression.base, importer)] * int(expression.exp))
    for node, value in importer.env.items():
        traced = node.meta.get("val")
        pairs = zip(traced.shape, value.ty.shape or ()) if is_tensor(value) and torch.is_tensor(traced) else ()
        for theirs, ours in [(traced, value), *pairs]:
            if isinstance(theirs, torch.SymInt) and theirs.node.expr == expression and not is_tensor(ours):
                return ours
    raise LookupError(expression)


def with_type(value: Any, traced: Any, importer: Any) -> Any:
    """Give a result the dtype and the shape that PyTorch has traced. The shape is checked when the model runs."""
    if isinstance(traced, (tuple, list)):
        return relax.Tuple([with_type(value[index], each, importer) for index, each in enumerate(traced)])
    if not torch.is_tensor(traced):
        return value
    builder, shape = importer.block_builder, []
    for size in (*traced.shape, 2) if traced.is_complex() else traced.shape:
        try:
            shape.append(size_in_tvm(size, importer))
        except LookupError:
            shape.append(tvm.tirx.Var("size", "int64"))
    value, dtype = builder.normalize(value), dtype_of(traced)
    if value.ty.ndim not in (-1, len(shape)):
        value = builder.emit(relax.op.reshape(value, shape))
    if value.ty != relax.TensorType(shape, value.ty.dtype):
        value = builder.match_cast(value, relax.TensorType(dtype=value.ty.dtype, ndim=len(shape)))
        value = builder.match_cast(value, relax.TensorType(shape, value.ty.dtype))
    if value.ty != relax.TensorType(shape, dtype):
        value = value.astype(dtype)
    return value if isinstance(value, (relax.Var, tvm.ir.GenericConst)) else builder.emit(value)


def folded(node: Any, importer: Any) -> Any:
    """Take a size from PyTorch's trace, or compute a node that has no operands now."""
    traced = node.meta["val"]
    if isinstance(traced, torch.SymInt):
        return size_in_tvm(traced, importer)
    if not torch.is_tensor(traced):
        return operator.index(traced)
    if node.all_input_nodes or torch.Tag.nondeterministic_seeded in node.target.tags:
        raise ValueError("The node is no constant.")
    return relax.const(to_numpy(node.target(*node.args, **node.kwargs)), dtype_of(traced))


def typed(node: Any, importer: Any) -> Any:
    """Use TVM's converter, and state the type of its result."""
    return with_type(as_tvm_does(node, importer), node.meta["val"], importer)


def arguments_of(node: Any) -> dict[str, Any]:
    parameters = node.target._schema.arguments
    given = {**{each.name: value for each, value in zip(parameters, node.args)}, **node.kwargs}
    return {each.name: given.get(each.name, each.default_value) for each in parameters}


def called_with(arguments: dict[str, Any], node: Any) -> Any:
    """Return a node like this one. Some converters look for an argument by its position, and some by its name."""
    args = tuple(arguments[each.name] for each in node.target._schema.arguments if not each.kwarg_only)
    kwargs = {name: value for name, value in arguments.items() if value is not None}
    return types.SimpleNamespace(args=args, kwargs=kwargs, target=node.target, meta=node.meta, name=node.name)


def in_dtype(node: Any, importer: Any, dtype: str) -> Any:
    builder, arguments = importer.block_builder, arguments_of(node)

    def cast(operand: Any) -> Any:
        value = importer.env[operand] if isinstance(operand, torch.fx.Node) else operand
        if isinstance(value, (int, float)):
            value = relax.const(value, dtype)
        elif not is_tensor(value):
            value = builder.call_te(lambda size: tvm.te.compute((), lambda: size), value)
        stand_in = torch.fx.Graph().placeholder("operand")
        stand_in.meta = getattr(operand, "meta", {})
        importer.env[stand_in] = builder.emit(relax.op.astype(value, dtype))
        return stand_in

    for parameter in node.target._schema.arguments:
        name, kind = parameter.name, str(parameter.type)
        if name in ("condition", "mask", "index", "indices") or not ("Tensor" in kind or kind == "number"):
            continue
        kinds = (torch.fx.Node, int, float) if kind == "Tensor" else torch.fx.Node
        arguments[name] = pytree.tree_map_only(kinds, cast, arguments[name])
    return typed(called_with(arguments, node), importer)


def promoted(node: Any, importer: Any) -> Any:
    """Cast the operands to the dtype in which PyTorch computes."""
    result = pytree.tree_leaves(node.meta["val"])[0]
    if result.dtype == torch.bool and len(node.args) == 2:
        operands = torch.fx.node.map_arg(node.args, lambda operand: operand.meta["val"])
        result = torch.empty((), dtype=torch.result_type(*operands))
    return in_dtype(node, importer, dtype_of(result))


def widened(node: Any, importer: Any) -> Any:
    """Compute in float32 or int64, and cast the result back."""
    traced = pytree.tree_leaves([each.meta["val"] for each in (node, *node.all_input_nodes)])
    dtypes = {dtype_of(each) for each in traced if torch.is_tensor(each)}
    is_floating = any("float" in each for each in dtypes)
    return in_dtype(node, importer, "float64" if "float64" in dtypes else "float32" if is_floating else "int64")


def spelt_out(node: Any, importer: Any) -> Any:
    """Give TVM's converter every argument, and no negative axis or index."""
    arguments, shape = arguments_of(node), pytree.tree_leaves(node.args)[0].meta["val"].shape
    for name in arguments:
        if name.startswith("dim"):
            arguments[name] = pytree.tree_map_only(int, lambda axis: axis % len(shape), arguments[name])
        elif name in ("index", "start", "end") and isinstance(arguments[name], int) and arguments[name] < 0:
            arguments[name] = max(arguments[name] + int(str(shape[arguments["dim"]])), 0)
    return typed(called_with(arguments, node), importer)


def by_strides(node: Any, importer: Any) -> Any:
    """Copy the elements of a view from where PyTorch's strides say that they are."""
    if not node.target.is_view:
        raise ValueError("The node is no view.")
    base, *args = torch.fx.node.map_arg(node.args, lambda operand: operand.meta["val"])
    view = node.target(base.new_empty(base.shape), *args, **node.kwargs)

    def copy(source: Any, shape: Any, strides: Any, offset: Any) -> Any:
        flat = tvm.topi.reshape(source, [functools.reduce(operator.mul, source.shape, 1)])
        return tvm.te.compute(shape, lambda *index: flat[sum(map(operator.mul, index, strides), offset)])

    sizes = [list(view.shape), list(view.stride()), view.storage_offset()]
    sizes = pytree.tree_map(lambda size: size_in_tvm(size, importer), sizes)
    return importer.block_builder.emit_te(copy, importer.env[node.args[0]], *sizes)


def decomposed(node: Any, importer: Any, within: tuple[Any, ...] = ()) -> Any:
    """Convert PyTorch's own definition of the operator in others."""
    if node.target in within:
        raise ValueError("The definition leads back to the operator.")
    definition = getattr(node.target, "impl_aten", None) or torch._decomp.decomposition_table[node.target]

    def call(*operands: Any) -> Any:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), dict(zip(node.all_input_nodes, operands)).get)
        return definition(*args, **kwargs)

    graph = make_fx(call, tracing_mode="symbolic")(*(each.meta["val"] for each in node.all_input_nodes)).graph
    graph.eliminate_dead_code()
    importer.env.update(zip(graph.find_nodes(op="placeholder"), map(importer.env.get, node.all_input_nodes)))
    converters = importer.create_convert_map()
    for inner in (each for each in graph.nodes if each.op == "call_function"):
        if inner.target.__name__ in converters and getattr(inner.target, "namespace", "") != "prims":
            importer.env[inner] = typed(inner, importer)
        else:
            importer.env[inner] = decomposed(inner, importer, (*within, node.target))
    return with_type(importer.retrieve_args(list(graph.nodes)[-1])[0], node.meta["val"], importer)


def to_numpy(value: Any) -> Any:
    if not torch.is_tensor(value):
        return numpy.array(value)
    if value.is_complex():
        value = torch.view_as_real(value.resolve_conj())
    if value.dtype == torch.bfloat16:
        return value.float().numpy(force=True).astype("bfloat16")
    return value.numpy(force=True)


def to_torch(value: Any, traced: Any) -> Any:
    if not hasattr(value, "numpy"):
        return value
    array = value.numpy()
    if not torch.is_tensor(traced):
        return array.item()
    tensor = torch.as_tensor(array.astype("float32") if array.dtype.kind == "V" else array, device=traced.device)
    return torch.view_as_complex(tensor) if traced.is_complex() else tensor.to(traced.dtype)


def in_pytorch(node: Any, importer: Any) -> Any:
    """Have TVM's virtual machine call this one operator in PyTorch."""
    builder, known = importer.block_builder, {each: importer.env[each] for each in node.all_input_nodes}
    operands = [each for each, value in known.items() if type(value).__module__.startswith("tvm.")]

    def run(*values: Any) -> Any:
        given = {each: to_torch(value, each.meta["val"]) for each, value in zip(operands, values)}
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), {**known, **given}.get)
        device = next((each.device for each in values if hasattr(each, "device")), tvm.cpu())
        results = (to_numpy(0 if each is None else each) for each in pytree.tree_leaves([node.target(*args, **kwargs)]))
        return [tvm.runtime.tensor(each.copy(), device) for each in results]

    traced = pytree.tree_leaves([node.meta.get("val")])
    numbers = {torch.SymFloat: "float64", float: "float64", torch.SymBool: "bool", bool: "bool"}
    dtypes = [dtype_of(each) if torch.is_tensor(each) else numbers.get(type(each), "int64") for each in traced]
    name = f"pytorch.{node.name}.{id(run)}"
    tvm.register_global_func(name, run)
    arguments = [
        value if isinstance(value, relax.Expr) else relax.prim_value(value) for value in map(known.get, operands)
    ]
    kinds = relax.TupleType([relax.TensorType(dtype=dtype) for dtype in dtypes])
    called = builder.emit(relax.call_pure_packed(name, *arguments, ty_args=kinds))
    results = [with_type(called[index], each, importer) for index, each in enumerate(traced)]
    if isinstance(node.meta.get("val"), (tuple, list)):
        return results
    if torch.is_tensor(traced[0]):
        return results[0]
    number = builder.match_cast(results[0], relax.TensorType((), dtypes[0]))
    if not isinstance(traced[0], torch.SymInt):
        return number
    size = tvm.tirx.Var(node.name, "int64")
    builder.match_cast(relax.op.tensor_to_shape(relax.op.reshape(number, [1])), relax.ShapeType([size]))
    return size
