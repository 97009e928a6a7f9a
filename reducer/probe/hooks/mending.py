"""In a run that looks for mends: take over one of the script's imports, search it, and end the run."""

from __future__ import annotations

import functools
import os
import sys
import traceback
from dataclasses import replace
from typing import Any, NoReturn

from .. import events, protocol, state
from ..audits import new_inputs
from ..chains import Execution, Link
from ..mending.onnx_walk import OnnxWalk
from ..mending.search import Search
from ..mending.torch_walk import TorchWalk
from ..mending.walk import RefusedError
from ..models import onnx_running
from ..models.literals import as_array
from ..models.onnx_model import OnnxModel
from ..models.torch_model import ExportedModel
from ..patching import Call


def take_over(call: Call, link: Link) -> Any:
    """An ONNX model holds no inputs. The script gets a hollow module, and goes on to hand them to that."""
    frames = traceback.extract_stack()
    lines = tuple(each.lineno or 0 for each in frames if each.filename == state.current().job.script)
    if isinstance(link.model, ExportedModel):
        _search(call, link, lines, list(map(as_array, link.model.examples())))
    link.on_run = functools.partial(_search, call, link, lines)
    return call.plain(_hollow(call[0]), **call.after(0))


def _hollow(model: Any) -> Any:
    helper, graph = sys.modules["onnx"].helper, model.graph
    result = helper.make_empty_tensor_value_info("no_result")
    nodes = [helper.make_node("Constant", [], [result.name], value=helper.make_tensor("zero", 7, (), [0]))]
    if names := onnx_running.input_names(model):  # 0.21 cannot load a build with no kernel
        nodes = [helper.make_node("Equal", [names[0], names[0]], [result.name])]
    hollow = helper.make_graph(nodes, "hollow", graph.input, [result], graph.initializer)
    return helper.make_model(hollow, opset_imports=model.opset_import, ir_version=model.ir_version)


def _search(call: Call, link: Link, lines: tuple[int, ...], inputs: list[Any]) -> NoReturn:
    model = link.model
    state.current().running.append(link)
    with events.own_work("looking for the faulty operators"):
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)  # OpenMP's threads do not survive the fork of each trial
        inputs = inputs[: len(model.input_types("main"))]
        sets = new_inputs.for_the_model(Execution(link, "main", in_place=False, timed=False, inputs=inputs))
        if isinstance(model, OnnxModel):
            named = zip(onnx_running.input_names(model.proto), model.input_types("main"), inputs)
            shapes = {name: array.shape for name, kind, array in named if kind.shape != array.shape}
            events.emit(replace(_of_onnx(call, model, sets), lines=lines, shapes=shapes))
        else:
            events.emit(replace(Search(TorchWalk(call, sets)).run(), lines=lines))
    os._exit(0)


def _of_onnx(call: Call, model: OnnxModel, sets: list[list[Any]]) -> protocol.Mended:
    while True:
        try:
            return Search(OnnxWalk(call, model, sets)).run()
        except RefusedError as error:
            if not error.inputs:
                raise
            del sets[error.inputs]
