"""The means of converting a node of an ONNX model. `block.py` runs this text, and copies parts of it for users.

So it uses nothing of ours, and is spelt for the newest TVM. A means raises where it does not apply.
"""

from __future__ import annotations

import contextlib
import functools
import types
from typing import Any
from unittest import mock

import numpy
import onnx
import onnx.inliner
import onnx.reference
import onnx.version_converter
import tvm
from tvm import relax
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter


def mends() -> dict[str, Any]:
    return {}


def stated_types() -> dict[str, Any]:
    return {}


def import_model(importer: Any, model: Any, *more: Any, **options: Any) -> Any:
    class Importer(ONNXGraphImporter):  # type: ignore[misc]
        proto = model

        def _check_for_unsupported_ops(self, graph: Any) -> None:
            pass

        def _construct_nodes(self, graph: Any) -> None:
            for node in graph.node:
                self._nodes.update(zip(results_of(node), convert(node, self)))

    with mock.patch(f"{ONNXGraphImporter.__module__}.ONNXGraphImporter", Importer):
        return importer(model, *more, **options)


def convert(node: Any, importer: Any) -> Any:
    return mends().get(results_of(node)[0], as_tvm_does)(node, importer)


def results_of(node: Any) -> list[str]:
    return list(filter(None, node.output))


def operands_of(node: Any) -> list[str]:
    """A subgraph may use any value around it."""
    names = list(node.input)
    for graph in (each.g for each in node.attribute if each.HasField("g")):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        names += [name for inner in graph.node for name in operands_of(inner) if name not in own]
    return list(dict.fromkeys(filter(None, names)))


def as_tvm_does(node: Any, importer: Any) -> Any:
    ONNXGraphImporter._construct_nodes(importer, types.SimpleNamespace(node=[node]))
    return [importer._nodes[name] for name in results_of(node)]


def is_tensor(value: Any) -> bool:
    return isinstance(value.ty, relax.TensorType)


def alone(node: Any, importer: Any, operands: dict[str, Any]) -> Any:
    """Return a model of this one node, given the dtype and the shape of each operand."""
    inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(numpy.dtype(dtype)), shape)
        for name, (dtype, shape) in operands.items()
    ]
    outputs = list(map(onnx.helper.make_empty_tensor_value_info, results_of(node)))
    graph, whole = onnx.helper.make_graph([node], "node", inputs, outputs), importer.proto
    return onnx.helper.make_model(
        graph, ir_version=whole.ir_version, opset_imports=whole.opset_import, functions=whole.functions
    )


def constant(name: str, importer: Any) -> Any:
    """Compute a value that depends only on constants and static sizes. Raise for any other."""
    value = importer._nodes.get(name)
    if isinstance(value, tvm.ir.GenericConst):
        return value.value.numpy()
    if value is not None and not is_tensor(value):
        sizes = value.values if isinstance(value, relax.ShapeExpr) else getattr(value, "value", value)
        return numpy.array(sizes if isinstance(sizes, (int, float)) else [each.value for each in sizes])
    node = next(each for each in importer.proto.graph.node if name in each.output)
    feeds = {each: constant(each, importer) for each in operands_of(node)}
    if node.op_type.startswith(("Random", "Bernoulli", "Multinomial")):
        raise ValueError("The node is no constant.")
    model = alone(node, importer, {each: (array.dtype, array.shape) for each, array in feeds.items()})
    return numpy.asarray(onnx.reference.ReferenceEvaluator(model).run([name], feeds)[0])


def folded(node: Any, importer: Any) -> Any:
    """Compute the node now."""
    arrays = [constant(name, importer) for name in results_of(node)]
    return [relax.const(each, each.dtype.name) for each in arrays]


def shape_of(name: str, importer: Any) -> list[Any]:
    """In `stated_types` a size is a number, an axis of an earlier value, or None where it is none of those."""
    shape = []
    for axis, size in enumerate(stated_types()[name][1]):
        if isinstance(size, tuple):
            size = importer._nodes[size[0]].ty.shape[size[1]]
        elif size is None:
            with contextlib.suppress(LookupError, AttributeError):
                size = importer._nodes[name].ty.shape.values[axis]
        shape.append(tvm.tirx.Var("size", "int64") if size is None else size)
    return shape


def with_type(value: Any, name: str, importer: Any) -> Any:
    """Make a tensor of the stated type. Its shape is checked when the model runs."""
    builder, shape = importer.bb, shape_of(name, importer)
    if isinstance(value.ty, relax.ShapeType):
        value = relax.op.shape_to_tensor(value)
    elif not is_tensor(value):
        value = builder.call_te(lambda size: tvm.te.compute((), lambda: size), getattr(value, "value", value))
    value, dtype = builder.normalize(value), stated_types()[name][0]
    if value.ty.ndim not in (-1, len(shape)):
        value = builder.emit(relax.op.reshape(value, shape))
    if value.ty != relax.TensorType(shape, value.ty.dtype):
        value = builder.match_cast(value, relax.TensorType(dtype=value.ty.dtype, ndim=len(shape)))
        value = builder.match_cast(value, relax.TensorType(shape, value.ty.dtype))
    if value.ty != relax.TensorType(shape, dtype):
        value = value.astype(dtype)
    return value if isinstance(value, (relax.Var, tvm.ir.GenericConst)) else builder.emit(value)


def with_types(values: Any, node: Any, importer: Any) -> Any:
    return [with_type(value, name, importer) for name, value in zip(results_of(node), values)]


def typed(node: Any, importer: Any) -> Any:
    """Use TVM's converter, and state the types of its results."""
    return with_types(as_tvm_does(node, importer), node, importer)


def given(operands: dict[str, Any], node: Any, importer: Any) -> Any:
    with mock.patch.dict(importer._nodes, operands):
        results = as_tvm_does(node, importer)
    return with_types(results, node, importer)


def on_constants(node: Any, importer: Any) -> Any:
    """Compute each operand that is a constant now, since TVM's converter has to see it."""
    operands = {}
    for name in operands_of(node):
        with contextlib.suppress(Exception):
            array = constant(name, importer)
            operands[name] = relax.const(array, array.dtype.name)
    return given(operands, node, importer)


def tensors_for(node: Any, importer: Any) -> dict[str, Any]:
    operands = {name: importer._nodes[name] for name in operands_of(node)}
    for name, value in operands.items():
        if not isinstance(value, tvm.ir.GenericConst):
            operands[name] = with_type(value, name, importer)
    return operands


def on_tensors(node: Any, importer: Any) -> Any:
    """Give TVM's converter tensors of the stated types, where it would get shapes or sizes that it cannot relate."""
    return given(tensors_for(node, importer), node, importer)


def broadcast(node: Any, importer: Any) -> Any:
    """Repeat each operand to the size of the largest, where TVM cannot tell which that is."""
    operands = tensors_for(node, importer)
    shapes = [list(each.ty.shape)[::-1] for each in operands.values()]
    axes = [[each[axis] for each in shapes if axis < len(each)] for axis in range(max(map(len, shapes)))]
    shape = []
    for sizes in reversed(axes):
        static = [each for each in sizes if getattr(each, "value", 1) != 1]
        shape.append(static[0] if static else functools.reduce(tvm.tirx.max, sizes))

    def repeat(source: Any, sizes: Any) -> Any:
        def element(*index: Any) -> Any:
            return source[tuple(at % size for at, size in zip(index[len(index) - source.ndim :], source.shape))]

        return tvm.te.compute(sizes, element)

    return given({name: importer.bb.emit_te(repeat, each, shape) for name, each in operands.items()}, node, importer)


def widened(node: Any, importer: Any) -> Any:
    """Compute in float32 or int64, and cast the results back."""
    operands = tensors_for(node, importer)
    for name, value in operands.items():
        dtype = stated_types()[name][0]
        if dtype not in ("float32", "float64", "int64"):
            operands[name] = importer.bb.emit(value.astype("float32" if "float" in dtype else "int64"))
    return given(operands, node, importer)


def model_of(node: Any, importer: Any) -> Any:
    operands = {}
    for name in operands_of(node):
        dtype, shape = stated_types()[name]
        operands[name] = (dtype, [size if isinstance(size, int) else None for size in shape])
    return onnx.shape_inference.infer_shapes(alone(node, importer, operands))


def rewritten(model: Any, node: Any, importer: Any) -> Any:
    """Convert the nodes that stand for one."""
    opset = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    with mock.patch.dict(importer._nodes), mock.patch.multiple(importer, proto=model, opset=opset):
        importer._nodes.update(tensors_for(node, importer))
        for each in model.graph.initializer:
            importer._nodes[each.name] = relax.const(importer._parse_array(each))
        for inner in model.graph.node:
            try:
                results = folded(inner, importer)
            except Exception:
                results = as_tvm_does(inner, importer)
            importer._nodes.update(zip(results_of(inner), results))
        results = [importer._nodes[name] for name in results_of(node)]
    return with_types(results, node, importer)


def by_its_body(node: Any, importer: Any) -> Any:
    """Convert ONNX's own definition of the operator in others, and that of each of those which TVM lacks."""
    model, chosen = model_of(node, importer), {(node.domain, node.op_type)}
    converters, done = relax.frontend.onnx.onnx_frontend._get_convert_map(), set(chosen)
    while chosen:
        model = onnx.inliner.inline_selected_functions(model, sorted(chosen), inline_schema_functions=True)
        model, done = onnx.shape_inference.infer_shapes(model), done | chosen
        chosen = {(each.domain, each.op_type) for each in model.graph.node if each.op_type not in converters} - done
    return rewritten(model, node, importer)


def in_a_later_opset(node: Any, importer: Any) -> Any:
    """TVM has converters for only some versions of an operator."""
    opset = onnx.defs.get_schema(node.op_type, node.domain).since_version
    return rewritten(onnx.version_converter.convert_version(model_of(node, importer), opset), node, importer)


def outside_tvm(session: Any, node: Any, importer: Any) -> Any:
    """Have TVM's virtual machine call this one operator."""

    def run(*tensors: Any) -> Any:
        results = session.run(None, {name: each.numpy() for name, each in zip(operands_of(node), tensors)})
        device = tensors[0].device if tensors else tvm.cpu()
        return [tvm.runtime.tensor(numpy.array(each, order="C"), device) for each in results]

    name = f"onnx.{node.op_type}.{id(run)}"
    tvm.register_global_func(name, run)
    kinds = relax.TupleType([relax.TensorType(dtype=stated_types()[each][0]) for each in results_of(node)])
    called = importer.bb.emit(relax.call_pure_packed(name, *tensors_for(node, importer).values(), ty_args=kinds))
    return with_types([importer.bb.emit(called[index]) for index in range(len(kinds.fields))], node, importer)


def in_onnxruntime(node: Any, importer: Any) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model_of(node, importer).SerializeToString(), options)
    return outside_tvm(session, node, importer)


def in_the_evaluator(node: Any, importer: Any) -> Any:
    return outside_tvm(onnx.reference.ReferenceEvaluator(model_of(node, importer)), node, importer)
