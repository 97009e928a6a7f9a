"""What one run should have given, and whether a difference from that is proof of a fault in TVM."""

from __future__ import annotations

import contextlib
import enum
import functools
import itertools
import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .. import arrays, protocol, stability, state, tolerances, versions
from ..chains import Execution
from ..references import registry
from ..references.interpreter import HazardError
from ..references.reference import NoReferenceError, widened
from ..tolerances import Tolerances
from . import hazards, sums

_MARGIN = 8  # TVM may round this many times worse than the reference does
_LEAST_NORMAL = 2.0**-126  # of float32
_HOPELESS = 0.5  # a relative tolerance under which nothing can be told
_LOOSE = 0.05  # and one within which a result is right, however long its sums
_HAIR = 1e-12  # a nudge that only a value exactly on a threshold feels
_QUICK, _SLOW = 0.2, 1.5  # seconds of a reference, by which the number of nudges goes
ON_A_THRESHOLD = "a value exactly on a threshold"


class Steadiness(enum.Enum):
    STABLE = ""
    FREE = "the model leaves the answer open: a tie, an overflow or uninitialised memory decides it"
    UNSTABLE = "the answer is unstable: the reference moves as far when its inputs move by a rounding error"
    ON_A_THRESHOLD = "a value lies exactly on a threshold, where another order of rounding may decide otherwise"


@dataclass(frozen=True)
class Opinions:
    """What the other references say of one output."""

    with_tvm: str = ""
    with_reference: str = ""


class Expectation:
    """By the most trusted reference that can compute it."""

    def __init__(self, execution: Execution, is_deeper: bool) -> None:
        self.execution, self._others = execution, registry.references_for(execution, is_deeper)
        reasons = []
        while self._others:
            self.reference = self._others.pop(0)
            try:
                self.outputs = self._computed(self.reference.compute, execution.inputs)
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
        self._seconds = 0.0

    def _computed(self, compute: Callable[[list[Any]], list[Any]], inputs: list[Any]) -> list[Any]:
        return self._aligned(compute(arrays.with_each(inputs, lambda each: each.copy())))

    def _aligned(self, outputs: list[Any]) -> list[Any]:
        """TVM returns the buffers that a model has changed before its outputs."""
        extra = len(self.execution.outputs) - len(outputs)
        if extra < 0 or not all(hasattr(each, "dtype") or self.execution.in_place for each in outputs):
            raise NoReferenceError("it gives outputs of another structure")
        return [*self.execution.outputs[:extra], *map(sys.modules["numpy"].asarray, outputs)]

    @functools.cached_property
    def is_repeatable(self) -> bool:
        started = time.monotonic()
        again = self._computed(self.reference.compute, self.execution.inputs)
        self._seconds = time.monotonic() - started
        return all(map(arrays.is_same, again, self.outputs))

    @functools.cached_property
    def exact(self) -> list[Any] | None:
        """In float64, where the reference can do that."""
        with contextlib.suppress(Exception):  # many operators have no such kernel; the plain bound then decides
            return self._computed(self.reference.in_float64, self.execution.inputs)
        return None

    @functools.cached_property
    def step(self) -> float:
        """The machine epsilon of the coarsest type on the way to the outputs."""
        given = [each.dtype for each in arrays.tensors_in([*self.execution.inputs, *self.outputs])]
        return arrays.epsilon([*given, *set(re.findall(r"b?float(?:16|32|64)", str(sums.built(self.execution))))])

    @functools.cached_property
    def _terms(self) -> float:
        return sums.longest(self.execution, self.step) if self.step else 1

    def tolerances(self, index: int, with_sums: bool = True) -> Tolerances:
        expected = self.outputs[index]
        if not arrays.is_floating(expected):
            return Tolerances()
        return tolerances.for_result(self.step, arrays.magnitude(expected), self._terms if with_sums else 1)

    def is_near(self, index: int, array: Any) -> bool:
        """Within all that rounding may do. The module's sums are looked for only where they matter."""
        every = (self.tolerances(index, with_sums) for with_sums in (False, True))
        return any(arrays.is_close(array, self.outputs[index], each.relative, each.absolute) for each in every)

    def is_rounding(self, index: int) -> bool:
        """Whether TVM is about as near to the float64 result as the reference is."""
        actual, expected = self.execution.outputs[index], self.outputs[index]
        if self.exact is None or actual.shape != expected.shape or not arrays.is_floating(expected):
            return False
        theirs = arrays.error(expected, self.exact[index])
        least = self.step * arrays.magnitude(expected)
        is_usable = theirs < math.inf and theirs <= arrays.noise(self.step) * arrays.magnitude(expected)
        allowed = _MARGIN * max(theirs, least)
        if self.execution.is_on_a_gpu:  # TVM compiles with fast math, which approximates functions and drops denormals
            allowed = max(allowed, arrays.noise(self.step) * arrays.magnitude(expected), _LEAST_NORMAL)
        return is_usable and arrays.error(actual, self.exact[index]) <= allowed

    def too_coarse(self, index: int) -> str:
        """Why the tolerances cannot tell whether this output is right; empty where they can."""
        actual, expected = self.execution.outputs[index], self.outputs[index]
        plain = self.tolerances(index, with_sums=False)
        if actual.shape != expected.shape or arrays.is_close(actual, expected, plain.relative, plain.absolute):
            return ""
        limits = self.tolerances(index)
        if not limits.is_too_wide or arrays.is_close(actual, expected, _LOOSE, limits.absolute):
            return ""
        if limits.relative >= _HOPELESS or self.is_near(index, actual):
            return f"a sum of {self._terms:.0f} terms in so narrow a type may round by as much as it differs"
        return ""

    def _samples(
        self, index: int, compute: Callable[[list[Any]], list[Any]], inputs: Iterable[list[Any]]
    ) -> Iterator[Any]:
        for given in inputs:
            with contextlib.suppress(Exception):  # a nudge may make an input that the model refuses
                yield self._computed(compute, given)[index]

    def steadiness(self, index: int, is_thorough: bool) -> Steadiness:
        """Of the elements in which TVM differs."""
        actual, expected, inputs = self.execution.outputs[index], self.outputs[index], self.execution.inputs
        limits, size = self.tolerances(index), tolerances.nudge(self.step or 2.0**-23, self._terms)
        pairs = 6 if is_thorough and self._seconds < _QUICK else 2 if self._seconds < _SLOW else 1
        moved = (
            stability.nudged(inputs, size, pairs)
            if any(map(arrays.is_floating, arrays.tensors_in(inputs)))
            else iter(())
        )
        if self._terms * self.step / 4 > size:
            moved = itertools.chain(moved, stability.scaled(inputs, min(self._terms * self.step / 4, _HOPELESS)))
        if actual.shape != expected.shape:
            shapes = (each.shape for each in self._samples(index, self.reference.compute, moved))
            return Steadiness.UNSTABLE if any(shape != expected.shape for shape in shapes) else Steadiness.STABLE

        def account(*masks: Any) -> bool:
            return stability.accounts_for(functools.reduce(lambda a, b: a | b, masks), actual, expected, limits)

        free = stability.moves_as_far(actual, expected, limits, self._alternatives(index, size), counts_nan=True)
        if account(free):
            return Steadiness.FREE
        samples = self._samples(index, self.reference.compute, moved)
        if not account(
            free, stability.moves_as_far(actual, expected, limits, itertools.chain(samples, self._exact(index)))
        ):
            return Steadiness.STABLE
        return Steadiness.ON_A_THRESHOLD if account(self._on_a_threshold(index, limits)) else Steadiness.UNSTABLE

    def _exact(self, index: int) -> Iterator[Any]:
        if self.exact is not None:
            yield self.exact[index]

    def _alternatives(self, index: int, size: float) -> Iterator[Any]:
        with contextlib.suppress(Exception):  # a model need not survive its other choices
            for outputs in self.reference.alternatives(self.execution.inputs, size):
                yield self._aligned(outputs)[index]

    def _on_a_threshold(self, index: int, limits: Tolerances) -> Any:
        """The elements that are right in float64 too, and that the least nudge moves."""
        actual, expected, inputs = self.execution.outputs[index], self.outputs[index], self.execution.inputs
        if self.exact is None:  # then only where nothing can have been rounded on the way
            is_exact = len(self.execution.model.operators()) == 1 or all(
                map(arrays.is_short, arrays.tensors_in(inputs))
            )
            samples = self._samples(index, self.reference.compute, stability.nudged(inputs, 2 * self.step, 1))
            return stability.moves_as_far(actual, expected, limits, samples) & is_exact
        samples = self._samples(index, self.reference.in_float64, stability.nudged(widened(inputs), _HAIR, 2))
        is_agreed = ~arrays.differing(self.exact[index], expected, limits.relative, limits.absolute)
        return stability.moves_as_far(actual, expected, limits, samples) & is_agreed

    @functools.cached_property
    def undefined(self) -> set[str]:
        found: set[str] = set()
        with contextlib.suppress(Exception):  # each library has its own errors for what it cannot run
            found = self.reference.hazards(self.execution.inputs)
        hazards.report(self.execution.link.id, map(protocol.Hazard, found))
        return found

    def opinions(self, index: int) -> Opinions:
        actual, with_reference = self.execution.outputs[index], ""
        limits = self.tolerances(index)
        for other in self._others:
            for output in self._samples(index, other.compute, [self.execution.inputs]):
                if self.is_near(index, output):
                    with_reference = with_reference or other.name
                elif arrays.is_close(actual, output, limits.relative, limits.absolute):
                    return Opinions(other.name, with_reference)
        return Opinions("", with_reference)


def for_run(execution: Execution, is_deeper: bool = False) -> Expectation:
    """Return what a run should have given, which is computed once. Raise NoReferenceError if nothing can tell."""
    known = state.current().expectations
    key = (execution.link.id, is_deeper or state.watch().reference in (protocol.NUMPY, protocol.TENSOR_EXPRESSIONS))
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
        wanted, make = for_run(execution).outputs, versions.resolve(versions.tensor_function())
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


def _fits(tensor: Any, array: Any) -> bool:
    """NumPy has no bfloat16 of its own, so PyTorch's arrives as float32."""
    dtype = str(tensor.dtype).removeprefix("torch.")
    return tuple(tensor.shape) == array.shape and (
        dtype == str(array.dtype) or not re.fullmatch(r"u?int\d+|float\d+|bool", dtype)
    )
