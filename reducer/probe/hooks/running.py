"""Steps that run compiled code, by whichever route the script takes to it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from .. import devices, events, protocol, state, versions
from ..audits import arguments, expectation, hazards
from ..chains import Execution, Link
from ..models.literals import UnwritableError, as_array, call_arguments, describe, leaves, literal
from ..patching import Call, hook, when_imported
from ..shared import family, record, values
from . import steps


def install(member: family.Member, core: Any) -> None:
    runtime = core.runtime
    module = getattr(runtime, "Module", None) or sys.modules["tvm_ffi"].Module
    executable = getattr(runtime, "Executable", None)
    hook(module, "get_function", _look_up)
    hook(module, "time_evaluator", _time)
    hook(executable, "jit", _hand_on)
    for compiled in (module, executable):
        hook(compiled, "export_library", _export)
    hook(runtime, "load_module", _load_library)
    when_imported(f"{member.core}.relax", _hook_machine)


def follow_tensor_expressions(te: Any) -> None:
    hook(te, "create_prim_func", _create_prim_func)


def _create_prim_func(call: Call) -> Any:
    function = call()
    tensors = list(call[0]) if isinstance(call[0], (list, tuple)) else [call[0]]
    state.current().tensor_expressions.appendleft((function.body, tensors))
    return function


def _hook_machine(relax: Any) -> None:
    hook(relax.VirtualMachine, "__init__", _load)
    hook(relax.VirtualMachine, "set_instrument", _instrument)
    hook(relax.VirtualMachine, "set_input", _set_input)
    hook(relax.VirtualMachine, "save_function", _save_function)
    hook(relax.VirtualMachine, "invoke_stateful", _invoke_stateful)


def _hand_on(call: Call) -> Any:
    with events.nested():
        result = call()
    if source := steps.producer(call[0]):
        steps.produced(source, result)
    return result


def _export(call: Call) -> Any:
    source = steps.producer(call[0])
    if source is None:
        with events.nested():
            return call()
    state.current().libraries[os.path.realpath(call[1])] = source
    options = {
        name: value for name, value in call.kwargs.items() if isinstance(value, (str, list)) and value != call[1]
    }
    step = record.Export()
    with contextlib.suppress(UnwritableError):
        step = record.Export(arguments=call_arguments([f"lib{os.path.splitext(call[1])[1]}"], options))
    with steps.running(steps.new(step, source)):
        return call()


def _load_library(call: Call) -> Any:
    with events.nested():
        library = call()
    if source := state.current().libraries.get(os.path.realpath(call[0])):
        steps.produced(source, library)
    return library


def _device(device: Any) -> str:
    name = str(device).partition(":")[0].partition("(")[0]
    return f"tvm.{name}()" if hasattr(versions.tvm(), name) else "tvm.cpu()"


def _load(call: Call) -> None:
    source = steps.producer(call[1])
    if source is None:
        call()
        return
    link = steps.new(record.Load(device=_device(call[2])), source)
    with steps.running(link):
        call()
    steps.produced(link, call[0].module)


def _call(source: Link, name: str, plain: Callable[..., Any], args: tuple[Any, ...], timed: bool) -> Any:
    given = args
    if name == "invoke_stateful":
        name, given = str(args[0]), ()
    if not given:
        name, given = state.current().bound.get((source.id, name), (name, ()))
    return _execute(source, name, given, functools.partial(plain, *args), timed)


def _look_up(call: Call) -> Any:
    """The script gets a function of TVM's own class, with the same handle, which it may also pass back to TVM."""
    source, function = steps.producer(call[0]), call()
    if source is None or function is None:
        return function
    kind: Any = type(function)

    def run(followed: Any, *args: Any) -> Any:
        return _call(source, call[1], functools.partial(kind.__call__, followed), args, timed=False)

    members = {"__call__": run, "__module__": kind.__module__, "__class__": property(lambda _: kind)}
    followed = kind.__new__(type(kind.__name__, (kind,), members))
    followed.__move_handle_from__(function)
    return followed


def _time(call: Call) -> Any:
    source = steps.producer(call[0])
    with events.nested():
        evaluator = call()
    if source is None:
        return evaluator
    return functools.wraps(evaluator)(lambda *args: _call(source, call[1], evaluator, args, timed=True))


def _bind(call: Call, name: str) -> None:
    with events.nested():
        call()
        machine, args, kwargs = call[0], call.arguments.get("args", ()), call.arguments.get("kwargs")
        if source := steps.producer(machine.module):
            ordered = machine._convert_func_named_args(call[1], args, **kwargs) if kwargs else args
            state.current().bound[source.id, name] = (call[1], tuple(ordered))


def _instrument(call: Call) -> None:
    with events.nested():
        call()
    if source := steps.producer(call[0].module):
        source.doubt = "the VM has an instrument of the script's, which may skip or change any call"


def _set_input(call: Call) -> None:
    _bind(call, call[1])


def _save_function(call: Call) -> None:
    _bind(call, call[2])


def _invoke_stateful(call: Call) -> None:
    machine, name = call[0], call[1]
    source = steps.producer(machine.module)
    if source is None or (source.id, name) not in state.current().bound:
        call()
        return

    def invoke() -> Any:
        call()
        return type(machine).get_outputs(machine, name)

    result = _execute(source, *state.current().bound[source.id, name], invoke, timed=False)
    if state.watch().mend:
        machine.get_outputs = lambda _name: result


def _execute(source: Link, name: str, args: tuple[Any, ...], call: Callable[[], Any], timed: bool) -> Any:
    if not events.is_scripts_call():
        return call()
    in_place, watch = not isinstance(source.step, record.Load), state.watch()
    spelt = "" if in_place and name in versions.ENTRY_NAMES else name
    link = steps.new(record.Run(function=spelt, wrapper=versions.tensor_function()), source)
    execution = Execution(link, name, in_place, timed)
    with events.own_work("recording a run's arguments"):
        arguments.record(execution, args)
        if not link.origin.has_its_weights():
            execution.doubt = "the script has changed the model's weights since TVM imported it"
        used = {_device(arg.device) for arg in args if hasattr(arg, "numpy") and hasattr(arg, "device")}
        described = tuple(_argument(value, f"step{link.id}_{i}") for i, value in enumerate(execution.inputs))
        steps.update(link, arguments=described, device=min(used - {"tvm.cpu()"}, default=""))
    if link.root.on_run:
        link.root.on_run(execution.inputs)
    if watch.store and watch.store_at == link.id:  # the operator that crashes the script ends this too
        events.in_fork("saving real values", lambda: link.model.store_values(name, execution.inputs), may_crash=True)
    if watch.run_hazards:
        events.in_fork("looking for hazards", lambda: hazards.report_run(execution), may_crash=True)
    with steps.running(link):
        result = call()
    if _has_faulted(execution, (args, result)) or (timed and not in_place):
        return result
    with events.own_work("recording a run's results"):
        tensors = leaves(args if in_place else result)
        execution.outputs = [as_array(leaf).copy() for leaf in tensors]
        execution.numbers = {index for index, leaf in enumerate(tensors) if not hasattr(leaf, "dtype")}
        state.current().executions.add(execution)
        if watch.mend:
            result = expectation.mend(execution, tensors, result)
    return result


def _has_faulted(execution: Execution, held: Any) -> bool:
    """Find a kernel's fault before our copy of its results does.

    It is not raised here, where a plain run raises nothing. The script meets it when it next uses the device.
    """
    known, fault = state.current(), None
    with events.own_work("waiting for the device"):
        fault = devices.fault_on(leaves(held))
    if fault is None:
        return False
    known.device_fault = known.device_fault or (execution.link.id, type(fault))
    why = " ".join(f"the device reported a fault: {fault}".split())[:400]
    events.emit(protocol.DeviceFault(f"the result of `{execution.function}`", why))
    return True


def _argument(value: Any, store_as: str) -> values.Value:
    if hasattr(value, "dtype"):
        return describe(value, store_as)
    if type(value).__name__ in ("Shape", "ShapeTuple"):
        return values.Value(text=f"tvm.runtime.ShapeTuple({literal(list(value))})")
    is_plain = isinstance(value, (bool, int, float, str))
    return values.Value(text=literal(value) if is_plain else "")
