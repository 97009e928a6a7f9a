"""Whether a converter keeps its operator's type, and whether a legalization hands on its attributes."""

from __future__ import annotations

import numbers
from types import FrameType
from typing import Any

from .. import events, protocol, state, versions
from ..models import tvmscript
from ..shared import values


def is_torch_operator(node: Any) -> bool:
    return type(node).__name__ == "Node" and str(node.op).startswith("call_")


def name_of(node: Any) -> str:
    if not is_torch_operator(node):
        return str(node.op_type)
    if node.op == "call_module":
        return type(node.graph.owning_module.get_submodule(node.target)).__name__
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def audit(node: Any, converted: Any) -> None:
    with events.own_work("checking the type of an imported operator"):
        frontend = "PyTorch" if is_torch_operator(node) else "ONNX's shape inference"
        for ours, theirs in zip(_converted_types(converted), _stated_types(node)):
            if difference := _difference(ours, theirs):
                events.emit(protocol.Mistyped(name_of(node), *difference, frontend))


def _converted_types(converted: Any) -> list[values.Value]:
    if not isinstance(converted, versions.relax().Expr):
        return []
    builder = versions.relax().BlockBuilder()
    builder._begin_binding_block()
    try:
        kind = versions.type_of(builder.normalize(converted))  # some releases leave that until the converter is done
    except (RuntimeError, ValueError, TypeError):  # the importer will meet the same error
        return []
    return [tvmscript.value_of(each) for each in getattr(kind, "fields", [kind])]


def _stated_types(node: Any) -> list[values.Value]:
    """Of the results that are used: a converter may leave the others out, or give anything for them."""
    if is_torch_operator(node):
        stated = node.meta.get("val")
        if not isinstance(stated, (tuple, list)):
            return [_of_torch(stated)]
        used = {user.args[1] for user in node.users if name_of(user) == "getitem"}
        return [_of_torch(each if index in used else None) for index, each in enumerate(stated)]
    running = state.current().running
    return running[-1].model.node_types(node) if running else []


def _of_torch(tensor: Any) -> values.Value:
    if not hasattr(tensor, "shape"):
        return values.Value()
    shape = tuple(size if isinstance(size, int) else "?" for size in tensor.shape)
    return values.Value(shape, str(tensor.dtype).removeprefix("torch."))


def _difference(ours: values.Value, theirs: values.Value) -> tuple[str, str] | None:
    """What is unknown on either side does not differ."""
    if ours.shape is None or theirs.shape is None:
        return None
    if ours.dtype != theirs.dtype:
        return ours.dtype, theirs.dtype
    fixed = [pair for pair in zip(ours.shape, theirs.shape) if all(isinstance(n, int) and n >= 0 for n in pair)]
    if len(ours.shape) != len(theirs.shape) or any(mine != other for mine, other in fixed):
        return f"the shape {list(ours.shape)}", str(list(theirs.shape))
    return None


def report_hand_over(operator: str, call: Any, topi: FrameType) -> None:
    with events.own_work("following a legalization"):
        given = [numbers_in(each) for each in topi.f_locals.values()]
        attributes = {name: numbers_in(getattr(call.attrs, name)) for name in attribute_names(call)}
        withheld = [name for name, value in attributes.items() if value is not None and value not in given]
        events.emit(protocol.HandedOver(operator, tuple(withheld)))


def attribute_names(call: Any) -> list[str]:
    if call.attrs is None:
        return []
    names = (name for name in dir(call.attrs) if not name.startswith(("_", "id_", "handle")))
    return [name for name in names if not callable(getattr(call.attrs, name))]


def numbers_in(value: Any) -> list[float] | None:
    """None for all but a number and a list of numbers."""
    items = list(value) if type(value).__name__ in ("Array", "list", "tuple") else [value]
    plain = [each.value if type(each).__name__ in ("IntImm", "FloatImm") else each for each in items]
    return [float(each) for each in plain] if all(isinstance(each, numbers.Real) for each in plain) else None
