"""The property "values": what compiled code gives equals a reference that has earned trust."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import math
import re
import sys
from typing import Any

from .. import arrays, events, protocol, state, versions
from ..chains import Execution
from ..models import onnx_running
from ..models.literals import describe
from ..models.onnx_model import OnnxModel
from ..references import registry
from ..references.interpreter import HazardError
from ..references.onnx_evaluator import OnnxEvaluator
from ..references.reference import NoReferenceError
from ..shared import record
from . import blame, hazards

_LEAST_TOLERANCE = 1e-3  # approximations of exp, erf and the like stay below this
_MARGIN = 8  # TVM may round this many times worse than the reference does
_ORDERING = re.compile(r"(?i)top_?k|sort|arg_?m(ax|in)|^max$|^min$|unique|max_?pool.*indices")


class _Expectation:
    """What one run should have given, by the most trusted reference that can compute it."""

    def __init__(self, execution: Execution, is_deeper: bool) -> None:
        self.execution, self._others = execution, registry.of(execution, is_deeper)
        while True:
            self.reference = self._others.pop(0)
            try:
                self.outputs = self._aligned(self.reference.compute(self._inputs()))
                break
            except HazardError as hazard:
                hazards.report(execution.link.id, {str(hazard)})
                raise NoReferenceError(f"the program has {hazard}") from hazard
            except Exception as error:  # each library has its own errors for what it cannot run
                if not self._others:
                    raise NoReferenceError(f"{self.reference.name} cannot run it: {error}") from error
        for index in execution.aliased:
            if execution.in_place and not arrays.is_same(execution.inputs[index], self.outputs[index]):
                raise NoReferenceError("the function writes to a tensor that it was given twice")

    def _inputs(self) -> list[Any]:
        return [each.copy() if hasattr(each, "dtype") else each for each in self.execution.inputs]

    def _aligned(self, outputs: list[Any]) -> list[Any]:
        """TVM returns the buffers that a model has changed before its outputs."""
        extra = len(self.execution.outputs) - len(outputs)
        if extra < 0 or not all(hasattr(each, "dtype") or self.execution.in_place for each in outputs):
            raise NoReferenceError("the reference gives outputs of another structure")
        return [*self.execution.outputs[:extra], *map(sys.modules["numpy"].asarray, outputs)]

    @functools.cached_property
    def is_repeatable(self) -> bool:
        again = self._aligned(self.reference.compute(self._inputs()))
        return all(map(arrays.is_same, again, self.outputs))

    @functools.cached_property
    def exact(self) -> list[Any] | None:
        """In float64, where the reference can do that."""
        with contextlib.suppress(Exception):  # many operators have no such kernel; the plain bound then decides
            return self._aligned(self.reference.in_float64(self._inputs()))
        return None

    @functools.cached_property
    def step(self) -> float:
        """The machine epsilon of the coarsest type on the way to the outputs."""
        built = " ".join(
            str(link.module) for link in self.execution.link.chain() if isinstance(link.step, record.Build)
        )
        given = [getattr(each, "dtype", "") for each in (*self.execution.inputs, *self.outputs)]
        return arrays.epsilon([*given, *set(re.findall(r"b?float16", built))])

    def sides_with_tvm(self, index: int) -> str:
        """The name of another reference that does."""
        for other in self._others:
            with contextlib.suppress(Exception):  # it was only a second opinion
                output = self._aligned(other.compute(self._inputs()))[index]
                if arrays.is_close(self.execution.outputs[index], output, *self.tolerances(index)):
                    return other.name
        return ""

    def tolerances(self, index: int) -> tuple[float, float]:
        """Relative and absolute: all that rounding may do, in the longest sum that these inputs allow."""
        expected = self.outputs[index]
        if not arrays.is_floating(expected):
            return 0.0, 0.0
        tensors = [each for each in self.execution.inputs if arrays.is_floating(each)]
        terms = max([1, *(max([each.size // max(expected.size, 1), *each.shape]) for each in tensors)])
        relative = max(_LEAST_TOLERANCE, arrays.noise(self.step) / 2, self.step * terms)
        scale = arrays.magnitude(expected)
        largest = max([scale, *map(arrays.magnitude, tensors)]) if terms > 1 else scale
        absolute = max(relative * min(scale or 1.0, 1.0), self.step * math.sqrt(terms) * min(largest, 1e3 * scale))
        return arrays.round_up(relative), arrays.round_up(absolute)

    def is_rounding(self, index: int) -> bool:
        """Whether TVM is about as near to the float64 result as the reference is."""
        actual, expected = self.execution.outputs[index], self.outputs[index]
        if self.exact is None or actual.shape != expected.shape or not arrays.is_floating(expected):
            return False
        theirs = arrays.error(expected, self.exact[index])
        least = self.step * arrays.magnitude(expected)
        return theirs < math.inf and arrays.error(actual, self.exact[index]) <= _MARGIN * max(theirs, least)

    def has_ties(self, index: int) -> bool:
        """Indices into equal elements have no one right order."""
        operators = self.execution.link.model.operators()
        if arrays.is_floating(self.outputs[index]) or not any(map(_ORDERING.search, operators)):
            return False
        numpy = sys.modules["numpy"]
        tensors = [each for each in self.execution.inputs if hasattr(each, "dtype") and arrays.is_finite(each)]
        return len(operators) > 1 or any(len(numpy.unique(each)) < each.size for each in tensors)

    def is_wrong(self, index: int) -> bool:
        actual, expected = self.execution.outputs[index], self.outputs[index]
        if actual.dtype.kind in "OUS" or arrays.is_close(actual, expected, *self.tolerances(index)):
            return False
        return actual.shape != expected.shape or not (self.is_rounding(index) or self.has_ties(index))


def _expectation(execution: Execution, is_deeper: bool = False) -> _Expectation:
    """Raises NoReferenceError."""
    key = (execution.link.id, is_deeper or state.watch().reference in (protocol.NUMPY, protocol.TENSOR_EXPRESSIONS))
    known = state.current().expectations
    if key not in known:
        try:
            known[key] = _Expectation(execution, key[1])
        except NoReferenceError as error:
            known[key] = error
    found: _Expectation | NoReferenceError = known[key]
    if isinstance(found, NoReferenceError):
        raise found
    return found


def _may_go_deeper() -> bool:
    """Only the input chooses its reference. A candidate keeps it."""
    return not state.watch().reference


def _is_thorough() -> bool:
    return state.watch().audit or state.watch().validate


def _nature(actual: Any, expected: Any, execution: Execution) -> str:
    dtypes = [getattr(each, "dtype", "") for each in (actual, expected, *execution.inputs)]
    nature = arrays.nature(actual, expected, arrays.epsilon(dtypes))
    if execution.in_place and nature == "NaN or infinity" and arrays.is_finite(expected):
        return "values"  # memory that a kernel never wrote holds anything
    return nature


def _traced(check: record.Comparison, expectation: _Expectation, index: int) -> record.Comparison:
    execution = expectation.execution
    culprit = ""
    if state.watch().blame:
        with events.own_work("finding the first wrong operator"):
            culprit = blame.culprit(execution, expectation.outputs)
    is_special = check.nature == "NaN or infinity"  # only now is it known which side is the expected one
    return dataclasses.replace(
        check,
        nature=_nature(execution.outputs[index], expectation.outputs[index], execution) if is_special else check.nature,
        run=execution.link.id,
        output=index,
        digest="",
        reference=expectation.reference.name,
        disagreeing=expectation.sides_with_tvm(index) if _is_thorough() else "",
        needs_special=not all(map(arrays.is_finite, execution.inputs)),
        culprit=culprit,
    )


def audit(script_failed: bool) -> None:
    """Report the first output that is wrong, of those that the script has not itself found right."""
    is_reported = _reports_wrong_output(script_failed, is_deeper=False)
    # An operator that is wrong alone spoils the first reference. The script's own check then chooses between the two.
    if (script_failed or not is_reported) and _may_go_deeper():
        _reports_wrong_output(script_failed, is_deeper=True)


def _reports_wrong_output(script_failed: bool, is_deeper: bool) -> bool:
    for execution in state.current().executions.all:
        unchecked = [index for index in range(len(execution.outputs)) if index not in execution.checked]
        if execution.timed or not unchecked or (execution.checked and execution.in_place):
            continue
        try:
            expectation = _expectation(execution, is_deeper)
        except NoReferenceError as error:
            if not is_deeper:
                events.emit(
                    protocol.Unchecked(f"the result of `{execution.function}`", " ".join(str(error).split())[:300])
                )
            continue
        for index in unchecked:
            if not expectation.is_wrong(index) or not expectation.is_repeatable:
                continue
            if is_deeper and not script_failed and not _is_scripts_too(expectation, index):
                continue
            nature = _nature(execution.outputs[index], expectation.outputs[index], execution)
            tolerances = "rtol={:g}, atol={:g}".format(*expectation.tolerances(index))
            found = _traced(record.Comparison("numpy.testing.assert_allclose", tolerances, nature), expectation, index)
            if script_failed or not found.disagreeing:
                events.emit(protocol.Mismatched(found))
                return True
    return False


def _is_scripts_too(expectation: _Expectation, index: int) -> bool:
    """Whether a script that only prints has itself computed this value: in a comparison, or in a variable."""
    if any((each.run, each.output) == (expectation.execution.link.id, index) for each in state.current().explained):
        return True
    numpy, expected = sys.modules["numpy"], expectation.outputs[index]
    held = (each for each in vars(sys.modules["__main__"]).values() if isinstance(each, (numpy.ndarray, numpy.generic)))
    numeric = (each for each in held if each.dtype.kind in "biuf")
    return any(arrays.is_close(each, expected, *expectation.tolerances(index)) for each in numeric)


def explain_check(function: str, tolerances: str, sides: list[list[Any]]) -> record.Comparison:
    """Trace a failed comparison of the script's to the run that gave one side, and to a reference for the other."""
    pairs = [pair for pair in zip(*sides) if not arrays.is_same(*pair)] or list(zip(*sides))
    first, second = max(pairs, key=lambda pair: arrays.distance(*pair))
    digest = hashlib.sha256(b"".join(each.tobytes() for side in sides for each in side)).hexdigest()[:16]
    nature = _nature(first, second, state.current().executions.all[-1])
    check = record.Comparison(function, tolerances, nature, digest=digest)
    ways = [
        (run, i, other)
        for one, other in ((first, second), (second, first))
        for run, i in state.current().executions.giving(one)
    ]
    for explain in (_by_reference, _by_other_run, _by_deeper_reference):
        for execution, index, expected in ways:
            if found := explain(check, execution, index, expected):
                state.current().explained.append(found)
                return found
    operators = {name for run, _, _ in ways for name in run.link.model.operators()} - {"Constant"}
    return dataclasses.replace(check, culprit=operators.pop()) if len(operators) == 1 else check


def _other_run(execution: Execution, index: int, expected: Any) -> int | None:
    same = (run for run, at in state.current().executions.giving(expected) if run is not execution and at == index)
    return next((run.link.id for run in same if run.is_repeat_of(execution)), None)


def _by_other_run(
    check: record.Comparison, execution: Execution, index: int, expected: Any
) -> record.Comparison | None:
    other = _other_run(execution, index, expected)
    if other is None or check.nature == "rounding":
        return None
    nature = "values" if execution.in_place and check.nature == "NaN or infinity" else check.nature
    return dataclasses.replace(
        check, nature=nature, run=execution.link.id, other_run=other, output=index, digest="", reference="another build"
    )


def _by_reference(
    check: record.Comparison, execution: Execution, index: int, expected: Any, is_deeper: bool = False
) -> record.Comparison | None:
    try:
        expectation = _expectation(execution, is_deeper)
    except NoReferenceError:
        return None
    actual, ours = execution.outputs[index], expectation.outputs[index]
    if _is_thorough() and (reason := _acquittal(expectation, index, expected)):
        events.emit(protocol.Acquitted(reason))
        return None
    if not expected.shape:
        expected = sys.modules["numpy"].broadcast_to(expected, ours.shape)
    apart = arrays.distance(ours, expected)
    agrees = apart <= arrays.noise(expectation.step) and (apart < arrays.distance(actual, ours) or not apart)
    if not agrees or (check.nature != "dtypes" and actual.shape == ours.shape and arrays.is_same(actual, ours)):
        return None
    return dataclasses.replace(_traced(check, expectation, index), other_run=_other_run(execution, index, expected))


def _by_deeper_reference(
    check: record.Comparison, execution: Execution, index: int, expected: Any
) -> record.Comparison | None:
    return _by_reference(check, execution, index, expected, is_deeper=True) if _may_go_deeper() else None


def _acquittal(expectation: _Expectation, index: int, expected: Any) -> str:
    execution, name = expectation.execution, expectation.reference.name
    actual, model = execution.outputs[index], execution.link.model
    if not expectation.is_repeatable:
        return f"the model is random: {name} gives another result each time"
    if actual.shape != expected.shape or (actual.dtype != expected.dtype and arrays.is_same(actual, expected)):
        return ""
    if arrays.distance(actual, expected) <= arrays.noise(expectation.step) and expectation.is_rounding(index):
        return f"the difference is rounding: TVM is about as near to the float64 result as {name} is"
    if isinstance(model, OnnxModel) and not expectation.is_wrong(index):
        with contextlib.suppress(Exception):  # then the evaluator is not where the script's value came from
            raw = onnx_running.evaluate_as_it_is(model.proto, execution.inputs)[index]
            if arrays.is_same(raw, expected) and not arrays.is_close(raw, actual, *expectation.tolerances(index)):
                converted = " after the model is converted to a later opset" if name == OnnxEvaluator.name else ""
                return f"the script's reference, ONNX's evaluator, is wrong here: TVM agrees with {name}{converted}"
    return ""


def own_expectation(actual: Any) -> Any:
    """For a check whose expected value is `...`. Without a reference there is nothing to differ from."""
    with events.own_work("computing the expected value"), contextlib.suppress(NoReferenceError):
        for execution, index in state.current().executions.giving(actual):
            if _agrees_with_numpy(execution, index):
                return actual
            if execution.in_place and arrays.is_same(execution.inputs[index], _expectation(execution).outputs[index]):
                continue  # an input that happens to equal the output
            expected = _expectation(execution).outputs[index]
            events.emit(protocol.Expected(describe(expected, "expected", with_data=True)))
            return expected
    return actual


def _agrees_with_numpy(execution: Execution, index: int) -> bool:
    """Most candidates are right, and this shows it without a build for each operator. It never shows one wrong."""
    if state.watch().reference != protocol.ONE_AT_A_TIME:
        return False
    with contextlib.suppress(Exception):  # the real reference then decides
        quick = registry.of(execution, is_deeper=True)[0].compute(execution.inputs)[index]
        actual = execution.outputs[index]
        return actual.dtype == quick.dtype and arrays.is_close(actual, quick, 8 * arrays.epsilon([quick.dtype]), 0)
    return False


def mend(execution: Execution, tensors: list[Any], result: Any) -> Any:
    """Put the reference's values in the place of TVM's."""
    with contextlib.suppress(NoReferenceError):
        wanted, make = _expectation(execution).outputs, versions.resolve(versions.tensor_function())
        execution.outputs = wanted
        fits = [
            tuple(tensor.shape) == array.shape for tensor, array in zip(tensors, wanted) if hasattr(tensor, "shape")
        ]
        if not execution.in_place and not all(fits):
            return make(wanted[0]) if hasattr(result, "dtype") else list(map(make, wanted))
        for tensor, array in zip(tensors, wanted):
            if hasattr(tensor, "copyfrom"):
                tensor.copyfrom(array.astype(str(tensor.dtype)))
    return result
