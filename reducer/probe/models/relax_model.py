"""A module that the script wrote or built itself."""

from __future__ import annotations

import functools
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import arrays, events, state, versions
from ..model import Model
from ..shared import values
from . import numpy_operators, signatures, tvmscript
from .literals import as_array, describe, leaves
from .tvmscript import operator_name

_MOST_EVALUATED = 400  # bindings; each takes a build of its own
_CALLED_BY_NAME = re.compile(r"""(?:call_\w*packed\w*|call_py_func|ExternFunc)\(\s*"([^"]+)""")
_TVMS_OWN = ("vm.builtin.", "tvm.contrib.", "relax.run.", "runtime.")  # any other function is the script's to register


@dataclass(frozen=True)
class Kernel:
    function: Any
    operands: list[Any]
    results: list[values.Value]
    is_scripts_own: bool  # otherwise it is what TVM makes of an operator


class RelaxModel(Model):
    def __init__(self, module: Any) -> None:
        self.module = versions.snapshot(module)
        self._built: dict[tuple[str, Any], Any] = {}  # each expression alone
        self._constants = _digest_of_constants(self.module) if state.watch().audit else None

    def _functions(self) -> dict[str, Any]:
        return {str(name.name_hint): each for name, each in tvmscript.as_module(self.module).functions.items()}

    def _by_symbol(self) -> dict[str, Any]:
        return {str(dict(each.attrs or {}).get("global_symbol", key)): each for key, each in self._functions().items()}

    def function(self, name: str) -> Any:
        """Return the function that a compiled module runs under this name."""
        return self._by_symbol().get(name) or next(iter(self._functions().values()))

    def public_functions(self) -> list[str]:
        return [name for name, each in self._by_symbol().items() if "global_symbol" in dict(each.attrs or {})]

    def defines(self, name: str) -> bool:
        return name in self._by_symbol() or name in versions.ENTRY_NAMES

    @functools.cached_property
    def _foreign_function(self) -> str:
        names = _CALLED_BY_NAME.findall(self.text())
        return next((name for name in names if not name.startswith(_TVMS_OWN) and not self.defines(name)), "")

    def why_it_may_differ(self) -> str:
        if self._constants is not None and self._constants != _digest_of_constants(self.module):
            return "the script has changed a constant of the module since TVM got it"
        if state.watch().audit and self._foreign_function:
            return f"the module calls `{self._foreign_function}`, which need not give the same when we call it later"
        return ""

    def operators(self) -> list[str]:
        relax = versions.relax()
        functions = [each for each in self._functions().values() if relax and isinstance(each, relax.Function)]
        return [name for each in functions for binding in bindings(each) if (name := operator_name(binding.value))]

    def text(self) -> str:
        return str(self.module)

    def input_types(self, function: str) -> list[values.Value]:
        return signatures.of_function(self.module, function)

    def _values(self, name: str, inputs: list[Any], known: dict[Any, Any], in_numpy: bool = False) -> Iterator[Any]:
        """Compile and run each binding alone, into `known`. Each is yielded before and after that."""
        function, make = self.function(name), versions.resolve(versions.tensor_function())
        if len(function.params) != len(inputs):
            raise ValueError("the function was run with other parameters than it was written with")
        known.update(zip(function.params, arrays.with_each(inputs, make)))
        for binding in bindings(function):
            yield binding
            call, array = binding.value, None
            if in_numpy and (operator := operator_name(call)):
                array = numpy_operators.evaluate(operator, call, _operands(call, known))
            known[binding.var] = self._evaluate(name, call, known) if array is None else make(array)
            yield binding

    def evaluate(self, name: str, inputs: list[Any], in_numpy: bool = False) -> list[Any]:
        function = self.function(name)
        if len(bindings(function)) > _MOST_EVALUATED:
            raise ValueError(f"the function has more than {_MOST_EVALUATED} bindings")
        known: dict[Any, Any] = {}
        for _ in self._values(name, inputs, known, in_numpy):
            pass
        return list(map(as_array, leaves(self._evaluate(name, function.body.body, known))))

    def calls(self, name: str, inputs: list[Any]) -> Iterator[tuple[str, Any, list[Any], Any]]:
        """Each operator with its call, its operands as plain data, and what TVM gives for it alone."""
        known: dict[Any, Any] = {}
        for binding in self._values(name, inputs, known):
            if binding.var in known and (operator := operator_name(binding.value)):
                operands = [_plain(each, known) for each in binding.value.args]
                yield operator, binding.value, operands, leaves(known[binding.var])[0]

    def store_values(self, function: str, inputs: list[Any]) -> None:
        if not versions.relax() or not isinstance(self.function(function), versions.relax().Function):
            return
        known: dict[Any, Any] = {}
        for binding in self._values(function, inputs, known):
            if hasattr(known.get(binding.var), "dtype"):
                events.report_stored(versions.name_of(binding.var), describe(known[binding.var], f"relax_{len(known)}"))

    def kernels(self, name: str, inputs: list[Any]) -> Iterator[Kernel]:
        """Of each binding that has to do with integers, or calls the script's own TIR; before it is computed."""
        known: dict[Any, Any] = {}
        waiting = {binding.var for binding in bindings(self.function(name)) if _may_have_hazards(binding)}
        for binding in self._values(name, inputs, known):
            if not waiting:  # each value takes a build, and no later one is needed
                return
            if binding.var not in waiting:
                continue
            waiting.remove(binding.var)
            operator = operator_name(binding.value)
            legalized = versions.relax().transform.LegalizeOps()(self._alone(name, binding.value, known)[0])
            for call in (each.value for each in bindings(legalized[name]) if operator_name(each.value) == "call_tir"):
                operands = [known.get(each, versions.constant_array(each)) for each in call.args[1].fields]
                results = [
                    tvmscript.value_of(each)
                    for each in getattr(versions.type_of(call), "fields", [versions.type_of(call)])
                ]
                if all(hasattr(each, "dtype") for each in operands) and all(map(_is_static, results)):
                    yield Kernel(
                        legalized[call.args[0]], list(map(as_array, operands)), results, operator == "call_tir"
                    )

    def _evaluate(self, entry: str, expression: Any, known: dict[Any, Any]) -> Any:
        tvm = versions.tvm()
        if isinstance(expression, tvm.relax.Var):
            return known[expression]
        if isinstance(expression, tvm.relax.If):  # built whole, a branch would be more than one operator
            is_true = as_array(self._evaluate(entry, expression.cond, known))
            branch = expression.true_branch if is_true else expression.false_branch
            for binding in (binding for block in branch.blocks for binding in block.bindings):
                known[binding.var] = self._evaluate(entry, binding.value, known)
            return self._evaluate(entry, branch.body, known)
        if (entry, expression) not in self._built:
            alone, used = self._alone(entry, expression, known)
            self._built[entry, expression] = tvm.relax.VirtualMachine(tvm.compile(alone, "llvm"), tvm.cpu()), used
        machine, used = self._built[entry, expression]
        return machine[entry](*[known[each] for each in used])

    def _alone(self, entry: str, expression: Any, known: dict[Any, Any]) -> tuple[Any, list[Any]]:
        """A module whose entry computes only this, and the variables that it takes."""
        tvm = versions.tvm()
        used = [variable for variable in tvm.relax.analysis.all_vars(expression) if variable in known]
        if _has_symbolic_sizes(expression):
            used = list(dict.fromkeys([*self.function(entry).params, *used]))  # these define its symbolic sizes
        others = {
            key: each for key, each in tvmscript.as_module(self.module).functions.items() if key.name_hint != entry
        }
        builder = tvm.relax.BlockBuilder(tvm.IRModule(others))
        with builder.function(entry, used):
            builder.emit_func_output(builder.emit(expression))
        return tvm.relax.transform.DeadCodeElimination([entry])(builder.get()), used


def _may_have_hazards(binding: Any) -> bool:
    operator = operator_name(binding.value)
    types = [versions.type_of(each) for each in (binding.var, *getattr(binding.value, "args", ()))]
    return bool(operator and (operator == "call_tir" or re.search(r'"u?int', str(types))))


def _digest_of_constants(module: Any) -> int:
    """A constant shares its memory with the tensor that the script made it of."""
    relax, digests = versions.relax(), []

    def note(node: Any) -> None:
        if (tensor := versions.constant_array(node)) is not None:
            digests.append(zlib.crc32(tensor.numpy().tobytes()))

    with events.own_work("reading the module's constants"):
        for function in versions.functions_of(module):
            if relax and isinstance(function, relax.Function):
                relax.analysis.post_order_visit(function, note)
    return hash(tuple(digests))


def _is_static(value: values.Value) -> bool:
    return value.shape is not None and all(isinstance(size, int) for size in value.shape)


def bindings(function: Any) -> list[Any]:
    return [binding for block in getattr(function.body, "blocks", []) for binding in block.bindings]


def _operands(call: Any, known: dict[Any, Any]) -> list[Any]:
    operands = (known.get(each, versions.constant_array(each)) for each in call.args)
    return [as_array(each) if hasattr(each, "dtype") else each for each in operands]


def _plain(operand: Any, known: dict[Any, Any]) -> Any:
    tensor = known.get(operand, versions.constant_array(operand))
    if hasattr(tensor, "numpy"):
        return as_array(tensor)
    if type(operand).__name__ in ("Tuple", "ShapeExpr"):
        return [_plain(each, known) for each in (operand.fields if hasattr(operand, "fields") else operand.values)]
    while hasattr(type(operand), "value"):  # a number, within a PrimValue in some releases
        operand = operand.value
    return operand


def _has_symbolic_sizes(expression: Any) -> bool:
    """Whether a name is left in its printed type, once constructors, dtypes and keywords are gone."""
    printed = str(versions.type_of(expression))
    return bool(re.search(r"[A-Za-z]", re.sub(r"R\.\w+|\"\w+\"|\w+=", "", printed)))
