"""Observe, for `proof.py`, how one output of a run compares with what the references give."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import arrays, protocol, stability, state, tolerances
from ..references.reference import widened
from ..tolerances import Tolerances
from . import hazards
from .expectation import Expectation
from .proof import Claim, Opinions, Setup, Steadiness

_MARGIN = 8  # TVM may round this many times worse than the reference does
_LEAST_NORMAL = 2.0**-126  # of float32
_TF32_STEP = 2.0**-10  # on a GPU, PyTorch may have computed the script's expected value with no more precision
_HOPELESS = 0.5  # a relative tolerance under which nothing can be told
_LOOSE = 0.05  # and one within which a result is right, however long its sums
_HAIR = 1e-12  # a nudge that only a value exactly on a threshold feels
_QUICK, _SLOW = 0.2, 1.5  # seconds of a reference, by which the number of nudges goes
ON_A_THRESHOLD = "a value exactly on a threshold"


class Output:
    """One output beside its expected value. A candidate is not observed thoroughly, since its input has been."""

    def __init__(self, expectation: Expectation, index: int, claim: Claim, is_thorough: bool = True) -> None:
        self.expectation, self.index, self._is_thorough = expectation, index, is_thorough
        self._execution, self._reference = expectation.execution, expectation.reference
        self.actual, self.expected = self._execution.outputs[index], expectation.outputs[index]
        self.setup = Setup(
            self._reference.name,
            claim,
            is_claim_independent=not any(arrays.is_same(self.expected, each) for each in state.current().evaluated),
            is_deeper=self._reference.is_deeper,
            needs_witness=self._reference.needs_witness,
            has_one_operator=len(self._execution.model.operators()) == 1,
            has_other_dtype=self._has_other_dtype(),
            second_witness=_advice() if self._reference.needs_witness else "",
        )
        self.heard = Opinions()  # the last that were asked for

    def _has_other_dtype(self) -> bool:
        """A number of Python's has no dtype, and PyTorch hands us the types that NumPy lacks as float32."""
        is_tensor = self.index not in self._execution.numbers and self.actual.dtype.isbuiltin == 1
        is_stated = is_tensor and self.actual.dtype.kind in "biuf" and not self._reference.is_deeper
        return bool(is_stated and self.actual.dtype != self.expected.dtype)

    def is_near(self) -> bool:
        if self.actual.dtype.kind in "OUS":
            return arrays.is_same(self.actual, self.expected)
        plain = self.expectation.tolerances(self.index, with_sums=False)
        if plain.hold_between(self.actual, self.expected):
            return True
        return self.expectation.is_near(self.index, self.actual) and not self.too_coarse()

    @property
    def noise(self) -> float:
        """The distance up to which two ways to compute the output may differ."""
        step = self.expectation.step
        return arrays.noise(max(step, _TF32_STEP) if self._execution.is_on_a_gpu else step)

    def is_only_rounded(self) -> bool:
        if self.actual.shape != self.expected.shape or arrays.distance(self.actual, self.expected) > self.noise:
            return False
        return self.expectation.exact is None or arrays.is_same(self.actual, self.expected) or self._is_as_exact()

    def _is_as_exact(self) -> bool:
        """Return whether TVM's largest distance from the float64 result is about that of the reference."""
        exact, step = self.expectation.exact, self.expectation.step
        if exact is None or not arrays.is_floating(self.expected):
            return False
        theirs, largest = arrays.error(self.expected, exact[self.index]), arrays.magnitude(self.expected)
        allowed = _MARGIN * max(theirs, step * largest)
        if self._execution.is_on_a_gpu:  # TVM compiles with fast math, which approximates functions and drops denormals
            allowed = max(allowed, arrays.noise(step) * largest, _LEAST_NORMAL)
        return theirs <= arrays.noise(step) * largest and arrays.error(self.actual, exact[self.index]) <= allowed

    @functools.cached_property
    def _is_small_beside_the_largest(self) -> bool:
        """Whether rounding would explain the difference, if each element were as uncertain as the largest one is."""
        if self.actual.shape != self.expected.shape:
            return False
        return self._widest.hold_between(self.actual, self.expected) or self._is_as_exact()

    @property
    def _widest(self) -> Tolerances:
        return self.expectation.tolerances(self.index, of_the_largest=True)

    @property
    def tolerances(self) -> Tolerances:
        """The widest that still show the difference, so that a check with them passes after a fix."""
        return self.expectation.tolerances(self.index) if self._is_small_beside_the_largest else self._widest

    def too_coarse(self) -> str:
        if self.actual.dtype.kind in "OUS":
            return "it is no tensor of numbers"
        limits = self._widest
        if self.actual.shape != self.expected.shape or not limits.is_too_wide:
            return ""
        if arrays.is_close(self.actual, self.expected, _LOOSE, limits.absolute):
            return ""
        if limits.relative >= _HOPELESS or limits.hold_between(self.actual, self.expected):
            return f"a sum of {self.expectation.terms:.0f} terms in so narrow a type may round by as much as it differs"
        return ""

    def is_repeatable(self) -> bool:
        return not self._is_thorough or self.expectation.is_repeatable

    def undefined(self) -> str:
        return min(self.expectation.undefined, default="")

    def _samples(self, compute: Callable[[list[Any]], list[Any]], inputs: Iterable[list[Any]]) -> Iterator[Any]:
        for given in inputs:
            with contextlib.suppress(Exception):  # a nudge may make an input that the model refuses
                yield self.expectation.computed(compute, given)[self.index]

    def _nudged(self, size: float) -> Iterator[Any]:
        """Yield the reference's output for inputs that are moved as rounding might move them, and in float64."""
        inputs, seconds = self._execution.inputs, self.expectation.seconds
        pairs = 6 if self._is_thorough and seconds < _QUICK else 2 if seconds < _SLOW else 1
        if any(map(arrays.is_floating, arrays.tensors_in(inputs))):
            yield from self._samples(self._reference.compute, stability.nudged(inputs, size, pairs))
        if (drift := self.expectation.terms * self.expectation.step / 4) > size:
            yield from self._samples(self._reference.compute, stability.scaled(inputs, min(drift, _HOPELESS)))
        if self.expectation.exact is not None:
            yield self.expectation.exact[self.index]

    def _alternatives(self, size: float) -> Iterator[Any]:
        with contextlib.suppress(Exception):  # a model need not survive its other choices
            for outputs in self._reference.alternatives(self._execution.inputs, size):
                yield self.expectation.aligned(outputs)[self.index]

    def steadiness(self) -> Steadiness:
        size = tolerances.nudge(self.expectation.step or 2.0**-23, self.expectation.terms)
        if self.actual.shape != self.expected.shape:
            is_moved = any(each.shape != self.expected.shape for each in self._nudged(size))
            return Steadiness.UNSTABLE if is_moved else Steadiness.STABLE
        difference = stability.Difference(self.actual, self.expected, self.tolerances)
        if not difference.count:  # only the script's own check is that exact
            return Steadiness.STABLE
        if self._is_small_beside_the_largest:
            return self._by_own_uncertainty(difference, itertools.chain(self._nudged(size), self._alternatives(size)))
        free = difference.explained_by(self._alternatives(size), counts_nan=True)
        if difference.is_accounted_for(free):
            return Steadiness.FREE
        if not difference.is_accounted_for(free | difference.explained_by(self._nudged(size))):
            return Steadiness.STABLE
        if not difference.is_accounted_for(self._on_a_threshold(difference)):
            return Steadiness.UNSTABLE
        hazards.report(self._execution.link.id, {protocol.Hazard(ON_A_THRESHOLD)})
        return Steadiness.ON_A_THRESHOLD

    def _by_own_uncertainty(self, difference: stability.Difference, samples: Iterable[Any]) -> Steadiness:
        """A small element may be what is left of large terms, or may merely lie beside a large one."""
        moved = [each for each in samples if each.shape == self.expected.shape]
        if difference.is_within_reach_of(moved):
            return Steadiness.ROUNDING
        is_shaken = any(arrays.distance(each, self.expected) > 4 * self.expectation.step for each in moved)
        return Steadiness.STABLE if is_shaken or not self.expectation.step else Steadiness.UNKNOWN

    def _on_a_threshold(self, difference: stability.Difference) -> Any:
        """Return the elements that are right in float64 too, and that the least nudge moves."""
        exact, inputs, limits = self.expectation.exact, self._execution.inputs, difference.limits
        if exact is None:  # then only where nothing can have been rounded on the way
            is_exact = self.setup.has_one_operator or all(map(arrays.is_short, arrays.tensors_in(inputs)))
            samples = self._samples(self._reference.compute, stability.nudged(inputs, 2 * self.expectation.step, 1))
            return difference.explained_by(samples) & is_exact
        samples = self._samples(self._reference.in_float64, stability.nudged(widened(inputs), _HAIR, 2))
        is_agreed = ~arrays.differing(exact[self.index], self.expected, limits.relative, limits.absolute)
        return difference.explained_by(samples) & is_agreed

    def opinions(self, of_dtype: bool) -> Opinions:
        def is_like(output: Any, side: Any) -> bool:
            return bool(output.dtype == side.dtype) if of_dtype else self.tolerances.hold_between(output, side)

        self.heard = Opinions()
        if not self._is_thorough and not self.setup.needs_witness:
            return self.heard
        with_reference = ""
        for other in self.expectation.others:
            for output in self._samples(other.compute, [self._execution.inputs]):
                if is_like(output, self.expected):
                    with_reference = with_reference or other.name
                elif is_like(output, self.actual):
                    self.heard = Opinions(other.name, with_reference, other.is_what_tvm_got)
                    return self.heard
        self.heard = Opinions("", with_reference)
        return self.heard


def _advice() -> str:
    if importlib.util.find_spec("onnxruntime") is None:
        return "Install onnxruntime beside TVM (pip install onnxruntime)"
    return "Give the expected value, with --inputs or in a check of the script's"
