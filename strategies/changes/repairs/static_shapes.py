"""Static shapes for an ONNX model, with all that then is constant folded."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs.repair import ONNX, ModelFailure, Repair
from strategies.shared.values import Value

_FOLDING = """\
def folded(model):
    \"""Each node that depends only on constants and static shapes becomes a constant.\"""
    opsets = {each.domain: each.version for each in model.opset_import}
    while True:
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        model.ir_version = max(model.ir_version, 4)
        graph, count = model.graph, len(model.graph.node)
        known = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        shaped = dict(known)
        for each in (*graph.input, *graph.value_info, *graph.output):
            tensor = each.type.tensor_type
            if tensor.HasField("shape") and all(size.HasField("dim_value") for size in tensor.shape.dim):
                shaped[each.name] = numpy.broadcast_to(0, [size.dim_value for size in tensor.shape.dim])
        for node in list(graph.node):
            values = shaped if node.op_type in ("Shape", "Size") else known
            is_free = node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "Dropout", "Sequence", "Optional"))
            if is_free or any(each.HasField("g") for each in node.attribute) or set(node.input) - {"", *values}:
                continue
            results = onnx.reference.ReferenceEvaluator(node, opsets=opsets).run(None, values)
            for name, result in zip(node.output, results):
                known[name] = shaped[name] = numpy.asarray(result)
                graph.initializer.append(onnx.numpy_helper.from_array(known[name], name))
            graph.node.remove(node)
        if len(graph.node) == count:
            return model"""
_SHAPING = """\
def with_shapes(model, shapes):
    model = copy.deepcopy(model)
    for each in model.graph.input:
        for size, fixed in zip(each.type.tensor_type.shape.dim, shapes.get(each.name, ())):
            size.dim_value = fixed
    del model.graph.value_info[:]
    return model"""
_BINDING = """\
def with_value(model, name, value):
    \"""The model still takes this input, and computes with the value in its place.\"""
    model = copy.deepcopy(model)
    model.graph.initializer.append(onnx.numpy_helper.from_array(value, f"{name}_fixed"))
    kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info(f"{name}_fixed", kind, value.shape))
    for node in model.graph.node:
        node.input[:] = [f"{name}_fixed" if each == name else each for each in node.input]
    return model"""

FOLDING = Repair(ONNX, "Fold the constants.", ("model = folded(model)",), definitions=(_FOLDING,))


def repairs(failure: ModelFailure) -> Iterator[Repair]:
    if failure.outline.importer == ONNX:
        yield FOLDING
        yield from (fixing + FOLDING for fixing in fixings(failure))


def are_fixed_in(text: str) -> bool:
    """Return whether a script has a repair which says that it gives up dynamic shapes."""
    return _SHAPING in text


def is_dynamic(value: Value) -> bool:
    return any(not isinstance(size, int) or size < 0 for size in value.shape or ())


def fixings(failure: ModelFailure) -> Iterator[Repair]:
    """Of the inputs' shapes; and of those and the inputs that are only sizes."""
    if failure.whole is None:
        return
    given, fixing = failure.given, None
    shapes = {name: list(given[name].shape or ()) for name, each in failure.whole.inputs.items() if is_dynamic(each)}
    if shapes:
        listed = ", ".join(f"`{name}` {shape}" for name, shape in shapes.items())
        gives_up = f"That gives up dynamic shapes: the model takes only {listed}."
        statement = f"model = with_shapes(model, {shapes!r})"
        fixing = Repair(ONNX, "Fix the shapes of the inputs.", (statement,), definitions=(_SHAPING,), gives_up=gives_up)
        yield fixing
    sizes = {name: given[name] for name in failure.whole.sizes if given[name].data is not None}
    if sizes and failure.outline.sizes:
        listed = ", ".join(f"`{name}` is always {_listed(value)}" for name, value in sizes.items())
        gives_up = f"{fixing.gives_up if fixing else ''} The model then refuses any other value: {listed}."
        statements = [f"model = with_value(model, {name!r}, {_array(value)})" for name, value in sizes.items()]
        yield Repair(
            ONNX,
            f"{fixing.words if fixing else ''} Fix the inputs that are axes or sizes.".strip(),
            (*(fixing.statements if fixing else ()), *statements),
            definitions=(*(fixing.definitions if fixing else ()), _BINDING),
            gives_up=gives_up.strip(),
            checks_inputs=True,
        )


def _listed(value: Value) -> str:
    data = list(value.data or ())
    return repr(data if value.shape else data[0])


def _array(value: Value) -> str:
    reshaping = f".reshape({list(value.shape)})" if value.shape and len(value.shape) > 1 else ""
    return f'numpy.array({_listed(value)}, "{value.dtype}"){reshaping}'
