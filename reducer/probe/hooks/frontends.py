"""Steps that import a PyTorch or ONNX model, and the check that the model is valid without TVM."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import os
import sys
from collections.abc import Callable
from typing import Any, Union

from .. import events, protocol, state
from ..audits import hazards, structure, trust
from ..models import torch_eager
from ..models.literals import UnwritableError, leaves, literal
from ..models.onnx_model import OnnxModel
from ..models.torch_model import ExportedModel, RecompiledModel, TracedModel, takes_sizes
from ..models.torch_source import operator_names
from ..patching import Call, hook, when_imported, wrap
from ..shared import record
from . import mending, steps

_MOST_EVALUATED = 64
_MakeModel = Callable[[Any, dict[str, Any]], Union[ExportedModel, TracedModel, OnnxModel]]


def install() -> None:
    when_imported("torch.export", lambda module: hook(module, "export", _export))
    when_imported("torch.export", lambda module: wrap(module.ExportedProgram, "run_decompositions", _decompose))
    when_imported("torch.fx.proxy", lambda module: wrap(module.TracerBase, "_filter_traceback_frames", _with_helpers))
    when_imported("torch.fx", lambda module: hook(module, "symbolic_trace", _symbolic_trace))
    when_imported("torch._dynamo.eval_frame", lambda module: hook(module.OptimizedModule, "__call__", _call_compiled))
    when_imported("tvm.relax.frontend", lambda module: hook(module, "detach_params", _detach_params))
    for home, name, make_model in (
        ("torch", "from_exported_program", _exported),
        ("torch", "from_fx", _from_fx),
        ("torch.dynamo", "from_fx", _from_fx),
        ("onnx", "from_onnx", _from_onnx),
    ):
        when_imported(f"tvm.relax.frontend.{home}", functools.partial(_hook_importer, name, make_model))
    when_imported("onnx.reference", lambda module: hook(module.ReferenceEvaluator, "run", _evaluate))


def _with_helpers(plain: Any, tracer: Any, stack: Any) -> Any:
    """An export keeps only the frames named `forward`, and so gives a helper's operators the line of its caller."""
    kept = plain(tracer, stack)
    if not state.watch().observe or not kept or kept[-1] not in stack:
        return kept
    last = max(index for index, frame in enumerate(stack) if frame == kept[-1])
    torch = os.path.dirname(sys.modules["torch"].__file__ or "") + os.sep
    # Once torch is entered, what follows is its own machinery, which may call anything.
    kept.extend(itertools.takewhile(lambda frame: not frame.filename.startswith(torch), stack[last + 1 :]))
    return kept


def _evaluate(call: Call) -> Any:
    """An expected value that comes from here is no second witness."""
    with events.nested():
        outputs = call()
    state.current().evaluated = [*state.current().evaluated[-_MOST_EVALUATED:], *leaves(outputs)]
    return outputs


def _check(validate: Callable[[], None]) -> None:
    """Run a model without TVM. One that fails there is no bug of TVM's, so a candidate need not go on."""
    watch = state.watch()
    if watch.observe:
        events.in_fork("checking the model", functools.partial(_report_invalid, validate))
    elif watch.facts:
        with events.own_work("checking the model"):
            if not _report_invalid(validate) and watch.valid_only:
                events.emit(protocol.InHook(False))
                os._exit(1)


def _report_invalid(validate: Callable[[], None]) -> bool:
    try:
        validate()
    except Exception as error:  # whatever the model raises is the reason
        events.emit(protocol.Invalid(f"{type(error).__name__}: {error}"[:300]))
        return False
    return True


def _export(call: Call) -> Any:
    model, given, options = call[0], call[1], call.arguments
    _check(lambda: torch_eager.run(model, given, options.get("kwargs") or {}))
    symbolic = state.watch().facts and options.get("dynamic_shapes") and not options.get("strict")
    with events.nested(), torch_eager.reporting_variables() if symbolic else contextlib.nullcontext():
        program = call()
    state.current().traced.appendleft((program, None if options.get("kwargs") else model))
    return program


def _symbolic_trace(call: Call) -> Any:
    graph = call()
    if hasattr(call[0], "parameters"):  # a plain function may be traced too
        state.current().traced.appendleft((graph, call[0]))
    return graph


def _call_compiled(call: Call) -> Any:
    """The first call tells the types of the model's variables."""
    model = call[0]._orig_mod
    if _origin(call[0]) is None:
        state.current().traced.appendleft((call[0], model))
        _check(lambda: torch_eager.run(model, call.args[1:], call.kwargs))
    return call()


def _origin(graph: Any) -> Any:
    return next((model for known, model in list(state.current().traced) if known is graph), None)


def _exported(program: Any, _options: dict[str, Any]) -> ExportedModel:
    return ExportedModel(program, _origin(program))


def _from_fx(graph: Any, options: dict[str, Any]) -> TracedModel:
    model = (RecompiledModel if takes_sizes(graph) else TracedModel)(graph, options.pop("input_info"))
    _check(lambda: torch_eager.run(_origin(graph) or graph, model.arguments(model.examples()), {}))
    return model


def _from_onnx(proto: Any, options: dict[str, Any]) -> OnnxModel:
    model = OnnxModel(copy.deepcopy(proto) if state.watch().audit else proto, options.pop("shape_dict", None) or {})
    options.pop("dtype_dict", None)
    _check(model.check)
    return model


def _decompose(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The importer does this first, so its converters get other operators than the script's."""
    program = plain(*args, **kwargs)
    if state.watch().validate == protocol.EVERY and state.current().running and not events.is_own_work():
        with events.own_work("listing the decomposed operators"):
            events.emit(protocol.Decomposed(tuple(set(operator_names(program.graph_module)))))
    return program


def _hook_importer(name: str, make_model: _MakeModel, module: Any) -> None:
    hook(module, name, functools.partial(_import, name, make_model))


def _import(name: str, make_model: _MakeModel, call: Call) -> Any:
    given, watch = call.after(0), state.watch()
    model = make_model(call[0], given)
    options = {}
    for option, value in given.items():
        try:
            options[option] = literal(value)
        except UnwritableError as error:
            events.degrade(f"writing the importer's option {option}", error)
    link = steps.new(record.Import(function=name, options=options))
    link.model = link.origin = model
    state.current().imports += 1
    if state.current().imports == watch.searched_import:
        with events.nested():
            hollow = mending.take_over(call, link)
        steps.produced(link, hollow)
        return hollow
    with events.own_work("listing the model's operators"):
        events.emit(protocol.Operators(tuple(model.operators())))
        if watch.observe or watch.blame:
            events.emit(protocol.Operators((), tuple(model.traits())))
    if watch.observe:
        events.in_fork("writing the model", lambda: events.emit(protocol.Written(link.id, model.written())))
    with steps.running(link):
        module = call()
    steps.produced(link, module)
    structure.check_first_module(name, link, module)
    # Converters of the script's may mean anything. Those of a workaround are meant to keep the model as it is.
    if any(value for option, value in given.items() if option not in options) and not watch.new_inputs:
        trust.restart(link, module)
    if watch.facts:
        with events.own_work("checking the imported module"):
            hazards.report(link.id, hazards.of_relax(module))
    return module


def _detach_params(call: Call) -> Any:
    detached, parameters = call()
    if source := steps.producer(call[0]):
        steps.produced(source, detached)
    return detached, parameters
