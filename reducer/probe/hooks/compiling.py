"""Steps that compile a module and run the result."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import sys
from dataclasses import dataclass
from typing import Any

from .. import events, versions
from ..models.literals import UnwritableError, as_array, describe, leaves, literal, target_literal
from ..patching import wrap
from ..shared import values
from . import steps


@dataclass
class Execution:
    step: steps.Step
    inputs: list[Any]
    outputs: list[Any]
    in_place: bool  # a TIR function writes into its arguments


executions: collections.deque[Execution] = collections.deque(maxlen=8)


def install(tvm: Any) -> None:
    for path in versions.BUILD_FUNCTIONS:
        home, _, name = path.rpartition(".")
        if home in sys.modules:
            wrap(sys.modules[home], name, functools.partial(_build, path))
    machine = getattr(getattr(tvm, "relax", None), "VirtualMachine", None)
    if machine is not None:
        wrap(machine, "__init__", _load)
        wrap(machine, "__getitem__", _look_up)
        wrap(machine, "set_input", _set_input)
        wrap(machine, "invoke_stateful", _invoke_stateful)
    for compiled in filter(None, (getattr(tvm.runtime, "Executable", None), tvm.runtime.Module)):
        wrap(compiled, "__getitem__", _look_up)
        wrap(compiled, "__call__", _call)


def _build(path: str, plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not steps.active():
        return plain(*args, **kwargs)
    given = dict(inspect.signature(plain).bind(*args, **kwargs).arguments)
    module, target = given.pop(next(iter(given))), given.pop("target", None)
    options, own_pipeline = {}, False
    for name, value in given.items():
        try:
            options[name] = literal(value)
        except UnwritableError:
            own_pipeline = own_pipeline or name == "relax_pipeline"
    try:
        written = "" if target is None else target_literal(target)
        written = f"tvm.target.Target({written})" if written.startswith("{") else written  # 0.21 builds for no dict
    except Exception:
        written = ""
    source = steps.source_of(module)
    step = steps.new("build", source, function=path, target=written, options=options, own_pipeline=own_pipeline)
    with steps.running(step):
        result = plain(*args, **kwargs)
    steps.produced(step, result)
    return result


def _load(plain: Any, machine: Any, executable: Any, device: Any, *args: Any, **kwargs: Any) -> None:
    source = steps.producer(executable) if steps.active() else None
    if source is None:
        plain(machine, executable, device, *args, **kwargs)
        return
    name = str(device).partition(":")[0].partition("(")[0]
    step = steps.new("load", source, device=f"tvm.{name}()" if hasattr(versions.tvm(), name) else "tvm.cpu()")
    with steps.running(step):
        plain(machine, executable, device, *args, **kwargs)
    steps.produced(step, machine)


def _look_up(plain: Any, owner: Any, name: str) -> Any:
    source = steps.producer(owner) if steps.active() else None
    if source is None:
        return plain(owner, name)
    with steps.nested():
        function = plain(owner, name)
    return lambda *args: _execute(source, name, args, lambda: function(*args))


def _call(plain: Any, owner: Any, *args: Any) -> Any:
    source = steps.producer(owner) if steps.active() else None
    return plain(owner, *args) if source is None else _execute(source, "", args, lambda: plain(owner, *args))


def _set_input(plain: Any, machine: Any, name: str, *args: Any, **kwargs: Any) -> None:
    vars(machine).setdefault("_tvm_reduce_inputs", {})[name] = (*args, *kwargs.values())
    plain(machine, name, *args, **kwargs)


def _invoke_stateful(plain: Any, machine: Any, name: str) -> None:
    source = steps.producer(machine) if steps.active() else None
    if source is None:
        plain(machine, name)
        return

    def invoke() -> Any:
        plain(machine, name)
        return machine.get_outputs(name)

    _execute(source, name, vars(machine).get("_tvm_reduce_inputs", {}).get(name, ()), invoke)


def _execute(source: steps.Step, name: str, args: tuple[Any, ...], call: Any) -> Any:
    if not steps.active():
        return call()
    step = steps.new("run", source, function=name, wrapper=versions.tensor_function())
    inputs: list[Any] = []
    with events.own_work(), steps.nested():
        inputs = [as_array(arg).copy() if hasattr(arg, "dtype") else arg for arg in args]
        steps.add(step, arguments=[_argument(value, f"step{step.id}_{i}") for i, value in enumerate(inputs)])
    if events.job["store"] and events.job["store_at"] == step.id:
        with steps.nested():
            events.in_fork(lambda: step.model.store_values(name, inputs))
    with steps.running(step):
        result = call()
    with contextlib.suppress(Exception):
        in_place = source.kind != "load"
        outputs = [as_array(leaf).copy() for leaf in leaves(args if in_place else result)]
        executions.append(Execution(step, inputs, outputs, in_place))
    return result


def _argument(value: Any, store_as: str) -> values.Value:
    if hasattr(value, "dtype"):
        return describe(value, store_as)
    if type(value).__name__ in ("Shape", "ShapeTuple"):
        return values.Value(text=f"tvm.runtime.ShapeTuple({literal(list(value))})")
    return values.Value(text=literal(value))
