"""Hazards: what can make TVM fail with no bug in it. An edit may not add one that the input lacked."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable
from typing import Any

from .. import arrays, events, protocol, versions
from ..chains import Execution
from ..models import tvmscript
from ..models.relax_model import RelaxModel
from ..protocol import Hazard
from ..references import interpreter, scalars
from ..references.interpreter import HazardError, UnsupportedError
from ..references.single_operators import kernel_hazards

# The type of a variable with no known shape and dtype, or of a tuple with a tensor that has no shape.
_UNKNOWN = re.compile(r"R\.(Tensor|Object|Any)\b|[RT]\.Tuple\(.*R\.Tensor(?!\(\()")
_LOWERED = re.compile(r"call_|(vm|memory|builtin)\.")
_DIVISION = re.compile(r"(?i)div|mod|remainder")


def report(step: int, hazards: Iterable[Hazard]) -> None:
    if found := tuple(sorted(hazards)):
        events.emit(protocol.Hazards(step, found))


def of_relax(module: Any) -> set[Hazard]:
    found = set()
    for variable, maker, operands in tvmscript.definitions(module):
        value = tvmscript.value_of(versions.type_of(variable))
        given = [tvmscript.value_of(versions.type_of(each)) for each in operands]
        if _UNKNOWN.match(value.text) and not any(_UNKNOWN.match(each.text) for each in given):
            found.add(Hazard(protocol.UNKNOWN_TYPE, maker or "a binding"))
        if maker and any(0 in (each.shape or ()) for each in given):
            found.add(Hazard(f"{interpreter.ZERO_EXTENT} in an operand of", maker))
        elif maker != tvmscript.PARAMETER and 0 in (value.shape or ()) and maker:
            found.add(Hazard(f"{interpreter.ZERO_EXTENT} in the result of", maker))
        # torch.export may fix a dimension that was asked to be dynamic. TVM then makes a symbol of that number.
        if any(isinstance(size, str) and size.isdigit() for size in value.shape or ()):
            found.add(Hazard("a dynamic dimension that can have only one size"))
    return found


def shapeless(module: Any) -> set[str]:
    """The operators that have an operand of unknown shape."""
    found, allocated = set(), set()
    for variable, maker, operands in tvmscript.definitions(module):
        if maker.endswith("alloc_tensor"):  # with a known shape, which lowering may have erased from its type
            allocated.add(variable)
        types = (tvmscript.value_of(versions.type_of(each)).text for each in operands if each not in allocated)
        if maker and not _LOWERED.match(maker) and any(each.startswith("R.Tensor") for each in types):
            found.add(maker)
    return found


def operators_left(module: Any) -> dict[str, bool]:
    """Return each operator of Relax, as a message names it, with whether the shapes of its operands are known."""
    makers, unknown = {maker for _, maker, _ in tvmscript.definitions(module)}, shapeless(module)
    return {maker.rpartition(".")[2]: maker not in unknown for maker in sorted(makers)}


def of_what_is_left(module: Any) -> set[Hazard]:
    """Of a module that has been through its passes. A shape that was unknown at first may be known by then."""
    return {Hazard("a shape that no pass makes known in an operand of", maker) for maker in shapeless(module)}


def of_module(module: Any) -> set[Hazard]:
    found = of_relax(module)
    for function in module.functions.values():
        if not versions.relax() or not isinstance(function, versions.relax().Function):
            found |= interpreter.rehearse(function)
    return found


def report_run(execution: Execution) -> None:
    """Each is reported at once, since computing a later value may crash as the script is about to."""
    step, model = execution.link.id, execution.model
    if not all(map(arrays.is_finite, execution.inputs)):
        report(step, {Hazard("NaN or infinity as input")})
    if not model.can_run(execution.inputs):
        report(step, {Hazard(protocol.CANNOT_RUN)})
    if isinstance(model, RelaxModel) and execution.in_place:
        try:
            interpreter.run(model.function(execution.function), execution.inputs)
        except HazardError as hazard:
            report(step, {Hazard(str(hazard))})
        except UnsupportedError:
            report(step, {Hazard("TIR that we cannot check")})
    elif isinstance(model, RelaxModel):
        for name in kernel_hazards(model, execution.function, execution.inputs):
            report(step, {Hazard(name)})
    elif divisions := sum(bool(_DIVISION.search(name)) for name in model.operators()):
        every = model.operations(execution.inputs)
        with contextlib.suppress(ArithmeticError, RuntimeError):  # an earlier division, which is reported by then
            for _, operands in itertools.islice((each for each in every if _DIVISION.search(each[0])), divisions):
                if len(operands) > 1 and _has_integer_zero(operands[1]):
                    report(step, {Hazard(scalars.ZERO_DIVISOR)})


def _has_integer_zero(divisor: Any) -> bool:
    return hasattr(divisor, "dtype") and divisor.dtype.kind in "iu" and not divisor.all()
