"""Follow each call of a converter. It is checked, corrected or left out only where the run asks for that."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from .. import events, protocol, state
from ..audits.conversions import Conversion
from ..models.nodes import Node, OnnxNode, TorchNode
from ..models.onnx_model import OnnxModel
from ..patching import when_imported, wrap

_SYMBOLS = "_tvm_reduce_symbols"


def install() -> None:
    when_imported(
        "tvm.relax.frontend.torch.base_fx_graph_translator",
        lambda module: wrap(module.BaseFXGraphImporter, "__init__", _new_torch_importer),
    )
    when_imported(
        "tvm.relax.frontend.onnx.onnx_frontend",
        lambda module: wrap(module.ONNXGraphImporter, "_convert_operator", _convert_onnx),
    )


def _is_followed() -> bool:
    watch, known = state.watch(), state.current()
    is_asked = watch.validate or watch.correct or watch.skip or watch.locate
    return bool(is_asked and known.running) and not events.is_own_work()


def _new_torch_importer(plain: Any, importer: Any, /, *args: Any, **kwargs: Any) -> None:
    plain(importer, *args, **kwargs)
    if _is_followed():
        for key, converter in importer.convert_map.items():
            importer.convert_map[key] = functools.partial(_convert_torch, converter, importer)


def _convert_torch(converter: Any, importer: Any, node: Any) -> Any:
    return _convert(TorchNode(node, importer), importer, functools.partial(converter, node))


def _convert_onnx(plain: Any, importer: Any, operator: str, inputs: Any, /, *args: Any, **kwargs: Any) -> Any:
    convert = functools.partial(plain, importer, operator, inputs, *args, **kwargs)
    model = state.current().running[-1].model if _is_followed() else None
    if not isinstance(model, OnnxModel):
        return convert()
    node = sys._getframe(2).f_locals["node"]  # the importer's loop has it, and does not pass it on
    return _convert(OnnxNode(node, list(inputs), importer.bb, model), importer, convert)


def _convert(node: Node, importer: Any, convert: Callable[[], Any]) -> Any:
    watch = state.watch()
    run = functools.partial(_run_converter, node, convert)
    is_corrected = protocol.EVERY in watch.correct or node.operator in watch.correct
    conversion = None
    with events.own_work("reading the types of an operator"):
        is_first = _SYMBOLS not in vars(importer)
        conversion = Conversion(node, vars(importer).setdefault(_SYMBOLS, {}))
        if is_first:
            conversion.learn_symbols(node.inputs())
    if conversion is None or not (is_corrected or state.validates(node.operator) or node.operator == watch.skip):
        return run()
    if node.operator == watch.skip and conversion.can_be_replaced:
        with events.own_work("having the frontend compute an operator"):
            return conversion.replaced()
    converted, bindings = _held_back(node.builder, run) if is_corrected else (run(), [])
    with events.own_work("checking an imported operator"):
        broken, finding = conversion.type_fault(converted)
        conversion.report(broken, finding)
        if broken and is_corrected and conversion.can_be_replaced:
            return conversion.replaced()
    for binding in bindings:
        node.builder.emit_normalized(binding)
    if is_corrected and watch.compares_nodes:
        with events.own_work("comparing an imported operator with its frontend"):
            return conversion.compared(converted)
    return converted


def _run_converter(node: Node, convert: Callable[[], Any]) -> Any:
    if state.watch().validate == protocol.EVERY:
        events.emit(protocol.Converting(node.operator, node.name))
    state.current().converting.append(protocol.Work("converter", node.operator))
    try:
        return convert()
    finally:
        state.current().converting.pop()


def _held_back(builder: Any, convert: Callable[[], Any]) -> tuple[Any, list[Any]]:
    """Return a converter's result and its bindings, which are not yet in the function. TVM builds dead code too."""
    if builder.current_block_is_dataflow():
        builder._begin_dataflow_block()
    else:
        builder._begin_binding_block()
    try:
        converted = convert()
    finally:
        block = builder._end_block()
    return converted, list(block.bindings)
