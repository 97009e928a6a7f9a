"""What one run should have given."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import time
from collections.abc import Callable
from typing import Any

from .. import arrays, protocol, state, tolerances, versions
from ..chains import Execution
from ..references import registry
from ..references.interpreter import HazardError
from ..references.reference import NoReferenceError
from ..tolerances import Tolerances
from . import boundaries, hazards, sums


class Expectation:
    """By the most trusted reference that can compute it."""

    def __init__(self, execution: Execution, is_deeper: bool) -> None:
        self.execution, self.others = execution, registry.references_for(execution, is_deeper)
        reasons = []
        while self.others:
            self.reference = self.others.pop(0)
            try:
                self.outputs = self.computed(self.reference.compute, execution.inputs)
                break
            except HazardError as hazard:
                hazards.report(execution.link.id, {protocol.Hazard(str(hazard))})
                raise NoReferenceError(f"the program has {hazard}") from hazard
            except Exception as error:  # each library has its own errors for what it cannot run
                reasons.append(f"{self.reference.name} cannot run it: {error}")
        else:
            raise NoReferenceError(reasons[0])
        for index in execution.aliased:
            if execution.in_place and not arrays.is_same(execution.inputs[index], self.outputs[index]):
                raise NoReferenceError("the function writes to memory that it was given twice")
        self.seconds = 0.0

    def computed(self, compute: Callable[[list[Any]], list[Any]], inputs: list[Any]) -> list[Any]:
        return self.aligned(compute(arrays.with_each(inputs, lambda each: each.copy())))

    def aligned(self, outputs: list[Any]) -> list[Any]:
        """TVM returns the buffers that a model has changed before its outputs."""
        extra = len(self.execution.outputs) - len(outputs)
        if extra < 0 or not all(hasattr(each, "dtype") or self.execution.in_place for each in outputs):
            raise NoReferenceError("it gives outputs of another structure")
        return [*self.execution.outputs[:extra], *map(sys.modules["numpy"].asarray, outputs)]

    @functools.cached_property
    def is_repeatable(self) -> bool:
        started = time.monotonic()
        again = self.computed(self.reference.compute, self.execution.inputs)
        self.seconds = time.monotonic() - started
        return all(map(arrays.is_same, again, self.outputs))

    @functools.cached_property
    def exact(self) -> list[Any] | None:
        """In float64, where the reference can do that."""
        with contextlib.suppress(Exception):  # many operators have no such kernel; the plain bound then decides
            return self.computed(self.reference.in_float64, self.execution.inputs)
        return None

    @functools.cached_property
    def step(self) -> float:
        """The machine epsilon of the coarsest type on the way to the outputs."""
        given = [each.dtype for each in arrays.tensors_in([*self.execution.inputs, *self.outputs])]
        return arrays.epsilon([*given, *set(re.findall(r"b?float(?:16|32|64)", str(sums.built(self.execution))))])

    @functools.cached_property
    def terms(self) -> float:
        return sums.longest(self.execution, self.step) if self.step else 1

    def tolerances(self, index: int, with_sums: bool = True, of_the_largest: bool = False) -> Tolerances:
        """Return the bounds that each element has by itself, or else those that the largest one would give to all."""
        expected = self.outputs[index]
        if not arrays.is_floating(expected):
            return Tolerances()
        bounds = tolerances.for_the_largest if of_the_largest else tolerances.for_each_element
        return bounds(self.step, arrays.magnitude(expected), self.terms if with_sums else 1)

    def is_near(self, index: int, array: Any) -> bool:
        """Return whether an array is within each element's bounds. Sums are looked for only where they matter."""
        every = (self.tolerances(index, with_sums) for with_sums in (False, True))
        return any(each.hold_between(array, self.outputs[index]) for each in every)

    @functools.cached_property
    def undefined(self) -> set[str]:
        found: set[str] = set()
        with contextlib.suppress(Exception):  # each library has its own errors for what it cannot run
            found = self.reference.hazards(self.execution.inputs)
        hazards.report(self.execution.link.id, map(protocol.Hazard, found))
        return found


def for_run(execution: Execution, is_deeper: bool = False) -> Expectation:
    """Return what a run should have given, which is computed once. Raise NoReferenceError if nothing can tell."""
    known = state.current().expectations
    key = (execution, is_deeper or state.watch().reference in (protocol.NUMPY, protocol.TENSOR_EXPRESSIONS))
    if key not in known:
        try:
            known[key] = Expectation(execution, key[1])
        except NoReferenceError as error:
            known[key] = error
    found: Expectation | NoReferenceError = known[key]
    if isinstance(found, NoReferenceError):
        raise found
    return found


def mend(execution: Execution, tensors: list[Any], result: Any) -> Any:
    """Put the reference's values in the place of TVM's."""
    with contextlib.suppress(NoReferenceError):
        wanted, make = _by_the_trusted_reference(execution).outputs, versions.resolve(versions.tensor_function())
        execution.outputs = wanted
        fits = [_fits(tensor, array) for tensor, array in zip(tensors, wanted) if hasattr(tensor, "shape")]
        if not execution.in_place and not all(fits):
            return (
                make(wanted[0])
                if hasattr(result, "dtype")
                else (tuple if isinstance(result, tuple) else list)(map(make, wanted))
            )
        for tensor, array in zip(tensors, wanted):
            if hasattr(tensor, "copyfrom"):
                tensor.copyfrom(array.astype(str(tensor.dtype)))
            elif hasattr(tensor, "copy_"):
                tensor.copy_(sys.modules["torch"].tensor(array))
    return result


def _by_the_trusted_reference(execution: Execution) -> Expectation:
    """That reference may be one for a model from before a step that is not known to keep values."""
    for view in boundaries.views(execution):
        with contextlib.suppress(NoReferenceError):
            if for_run(view).reference.name == state.watch().reference:
                return for_run(view)
    return for_run(execution)


def _fits(tensor: Any, array: Any) -> bool:
    """NumPy has no bfloat16 of its own, so PyTorch's arrives as float32."""
    dtype = str(tensor.dtype).removeprefix("torch.")
    return tuple(tensor.shape) == array.shape and (
        dtype == str(array.dtype) or not re.fullmatch(r"u?int\d+|float\d+|bool", dtype)
    )
