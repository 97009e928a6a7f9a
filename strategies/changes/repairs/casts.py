"""A cast around the operator, so that it is computed in a dtype which TVM gets right."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs.repair import ONNX, TORCH, ModelFailure, Repair, short
from strategies.shared.graphs import Operation

# Each holds every value of the narrower one.
_WIDER = {
    **dict.fromkeys(("float16", "bfloat16"), "float32"),
    **dict.fromkeys(("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"), "int64"),
}
_IN_TORCH = """\
def {name}(*args, **kwargs):
    if not any(getattr(each, "dtype", None) == torch.{old} for each in args):
        return NotImplemented
    args = [each.to(torch.{new}) if getattr(each, "dtype", None) == torch.{old} else each for each in args]
    return {result}"""
_IN_ONNX = """\
def with_casts(model, operator, old, new):
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info, *graph.output)}
    types.update((each.name, each.data_type) for each in graph.initializer)
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type != operator or old not in map(types.get, node.input):
            continue
        for index, name in enumerate(node.output):
            if types.get(name) == old:
                node.output[index] = f"{name}_wide"
                graph.node.insert(place + 1, onnx.helper.make_node("Cast", [node.output[index]], [name], to=old))
        for index, name in enumerate(node.input):
            if types.get(name) == old:
                node.input[index] = f"{name}_for_{node.output[0]}_{index}"
                graph.node.insert(place, onnx.helper.make_node("Cast", [name], [node.input[index]], to=new))
    return model"""
_ONNX_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}


def repairs(failure: ModelFailure) -> Iterator[Repair]:
    for operation in failure.operations(TORCH):
        for old, new in _casts(operation):
            yield _in_torch(operation, old, new)
    for operation in failure.operations(ONNX):
        for old in filter(_WIDER.__contains__, dict.fromkeys(operation.operands)):
            types = (f"onnx.TensorProto.{_ONNX_NAMES.get(each, each.upper())}" for each in (old, _WIDER[old]))
            statement = f'model = with_casts(model, "{operation.name}", {", ".join(types)})'
            yield Repair(ONNX, _words(operation, old, _WIDER[old]), (statement,), definitions=(_IN_ONNX,))


def _casts(operation: Operation) -> list[tuple[str, str]]:
    """To the dtype that PyTorch promotes an operand to, and then to a wider one."""
    promoted = [each for each in operation.results[:1] if each != "bool"]
    found = [(old, new) for old in operation.operands for new in (*promoted, _WIDER.get(old)) if new and new != old]
    return [(old, new) for old, new in dict.fromkeys(found) if "float" in new or "float" not in old]


def _words(operation: Operation, old: str, new: str) -> str:
    return f"Compute `{short(operation)}` of {old} in {new}."


def _in_torch(operation: Operation, old: str, new: str) -> Repair:
    name, result = f"{short(operation).strip('_')}_of_{old}", f"torch.ops.{operation.name}(*args, **kwargs)"
    if len(operation.results) > 1:
        result = f"tuple(each.to(torch.{old}) if each.dtype == torch.{new} else each for each in {result})"
    elif operation.results == (old,):
        result += f".to(torch.{old})"
    definition = _IN_TORCH.format(name=name, old=old, new=new, result=result)
    return Repair(TORCH, _words(operation, old, new), decomposition=(operation.name, name), definitions=(definition,))
