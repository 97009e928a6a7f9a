"""Steps that import a PyTorch or ONNX model, and the check that the model is valid without TVM."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from .. import events
from ..models import torch_eager
from ..models.literals import UnwritableError, literal
from ..models.onnx_model import OnnxModel
from ..models.torch_model import ExportedModel, TracedModel
from ..patching import when_imported, wrap
from . import steps

_traced: collections.deque[tuple[Any, Any]] = collections.deque(maxlen=8)  # a graph, and the module that it came from


def install() -> None:
    when_imported("torch.export", lambda module: wrap(module, "export", _export))
    when_imported("torch.fx", lambda module: wrap(module, "symbolic_trace", _symbolic_trace))
    when_imported("tvm.relax.frontend", lambda module: wrap(module, "detach_params", _detach_params))
    when_imported("tvm.relax.frontend.torch", functools.partial(_wrap_importer, "from_exported_program", _exported))
    when_imported("tvm.relax.frontend.torch", functools.partial(_wrap_importer, "from_fx", _from_fx))
    when_imported("tvm.relax.frontend.onnx", functools.partial(_wrap_importer, "from_onnx", _from_onnx))


def _check(validate: Callable[[], None]) -> None:
    """Run a model without TVM. One that fails there is no bug of TVM's, so a candidate need not go on."""
    if steps.observing():
        events.in_fork(functools.partial(_report_invalid, validate))
    elif events.job["facts"]:
        with events.own_work(), steps.nested():
            if not _report_invalid(validate) and events.job["valid_only"]:
                os._exit(1)


def _report_invalid(validate: Callable[[], None]) -> bool:
    try:
        validate()
    except Exception as error:
        events.emit("invalid", reason=f"{type(error).__name__}: {error}"[:300])
        return False
    return True


def _export(plain: Any, model: Any, args: Any = (), kwargs: Any = None, **options: Any) -> Any:
    if not steps.active():
        return plain(model, args, kwargs, **options)
    _check(lambda: torch_eager.run(model, args, kwargs or {}))
    symbolic = events.job["facts"] and options.get("dynamic_shapes") and not options.get("strict")
    with steps.nested(), torch_eager.reporting_variables() if symbolic else contextlib.nullcontext():
        program = plain(model, args, kwargs, **options)
    _traced.appendleft((program, None if kwargs else model))
    return program


def _symbolic_trace(plain: Any, root: Any, *args: Any, **kwargs: Any) -> Any:
    graph = plain(root, *args, **kwargs)
    if steps.active():
        _traced.appendleft((graph, root))
    return graph


def _origin(graph: Any) -> Any:
    return next((model for known, model in list(_traced) if known is graph), None)


def _exported(program: Any, _options: dict[str, Any]) -> Any:
    return ExportedModel(program, _origin(program))


def _from_fx(graph: Any, options: dict[str, Any]) -> Any:
    model = TracedModel(graph, options.pop("input_info"))
    _check(lambda: torch_eager.run(_origin(graph) or graph, model.examples(), {}))
    return model


def _from_onnx(proto: Any, options: dict[str, Any]) -> Any:
    model = OnnxModel(proto, options.pop("shape_dict", None) or {})
    options.pop("dtype_dict", None)
    _check(model.check)
    return model


def _wrap_importer(name: str, make_model: Callable[[Any, dict[str, Any]], Any], module: Any) -> None:
    def around(plain: Any, *args: Any, **kwargs: Any) -> Any:
        if not steps.active():
            return plain(*args, **kwargs)
        given = dict(inspect.signature(plain).bind(*args, **kwargs).arguments)
        model = make_model(given.pop(next(iter(given))), given)
        options = {}
        for option, value in given.items():
            with contextlib.suppress(UnwritableError):
                options[option] = literal(value)
        step = steps.new("import", function=name, options=options, onnxruntime="onnxruntime" in sys.modules)
        step.model = model
        if steps.observing():
            events.in_fork(lambda: steps.add(step, graph=model.written()))
        with steps.running(step):
            result = plain(*args, **kwargs)
        steps.produced(step, result)
        return result

    wrap(module, name, around)


def _detach_params(plain: Any, module: Any) -> Any:
    source = steps.producer(module) if steps.active() else None
    detached, parameters = plain(module)
    if source is not None:
        steps.produced(source, detached)
    return detached, parameters
