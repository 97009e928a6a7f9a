"""The property "values", for a comparison of the script's own that has failed."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import sys
from typing import Any

from .. import arrays, events, protocol, state
from ..chains import Execution
from ..models import onnx_running
from ..models.literals import describe
from ..models.onnx_model import OnnxModel
from ..references import registry
from ..references.onnx_evaluator import OnnxEvaluator
from ..references.reference import NoReferenceError
from ..shared import record
from . import expectation as expectations
from . import given, mismatches, proof
from .expectation import Expectation
from .observations import Output
from .proof import Claim, Ruling


def _is_thorough() -> bool:
    return state.watch().audit or state.watch().validate == protocol.EVERY


def _acquit(reason: str) -> None:
    state.current().acquitted = True
    events.emit(protocol.Acquitted(reason))


def explain_check(function: str, tolerances: str, sides: list[list[Any]]) -> record.Comparison:
    """Trace a failed comparison of the script's to the run that gave one side, and to a reference for the other."""
    pairs = [pair for pair in zip(*sides) if not arrays.is_same(*pair)] or list(zip(*sides))
    first, second = max(pairs, key=lambda pair: arrays.distance(*pair))
    digest = hashlib.sha256(b"".join(each.tobytes() for side in sides for each in side)).hexdigest()[:16]
    nature = mismatches.nature(first, second, state.current().executions.all[-1])
    if "strict" in tolerances and first.dtype != second.dtype and first.shape == second.shape:
        nature = "dtypes"
    check = record.Comparison(function, tolerances, nature, digest=digest)
    ways = [
        (run, i, other)
        for one, other in ((first, second), (second, first))
        for run, i in state.current().executions.giving(one)
    ]
    state.current().acquitted = False
    for explain in (_by_reference, _by_other_run, _by_deeper_reference):
        for execution, index, expected in ways:
            if state.current().acquitted:
                break
            if found := explain(check, execution, index, expected):
                state.current().explained.append(found)
                return found
    check = dataclasses.replace(check, digest=hashlib.sha256((digest + given.described()).encode()).hexdigest()[:16])
    operators = {name for run, _, _ in ways for name in run.model.operators()} - {"Constant"}
    return dataclasses.replace(check, culprit=operators.pop()) if len(operators) == 1 else check


def _other_run(execution: Execution, index: int, expected: Any) -> int | None:
    same = (run for run, at in state.current().executions.giving(expected) if run is not execution and at == index)
    return next((run.link.id for run in same if run.is_repeat_of(execution)), None)


def _by_other_run(
    check: record.Comparison, execution: Execution, index: int, expected: Any
) -> record.Comparison | None:
    other = _other_run(execution, index, expected)
    if other is None or check.nature == "rounding" or execution.doubt or execution.link.doubt:
        return None
    with contextlib.suppress(NoReferenceError):  # two builds may differ where the answer is not defined
        expectation = expectations.for_run(execution)
        if expectation.undefined and _is_thorough():
            _acquit(f"the program has {min(expectation.undefined)}")
            return None
    nature = "values" if execution.in_place and check.nature == "NaN or infinity" else check.nature
    return dataclasses.replace(
        check, nature=nature, run=execution.link.id, other_run=other, output=index, digest="", reference="another build"
    )


def _by_reference(
    check: record.Comparison, execution: Execution, index: int, expected: Any, is_deeper: bool = False
) -> record.Comparison | None:
    try:
        expectation = expectations.for_run(execution, is_deeper)
    except NoReferenceError as error:
        if not is_deeper:
            events.emit(protocol.Unchecked(f"the result of `{execution.function}`", " ".join(str(error).split())[:400]))
        return None
    output = Output(expectation, index, Claim.DEMANDS, _is_thorough())
    actual, ours = output.actual, output.expected
    if not expected.shape:
        expected = sys.modules["numpy"].broadcast_to(expected, ours.shape)
    apart = arrays.distance(ours, expected)
    if apart > output.noise and output.is_repeatable():  # the script expects something else than the reference
        if _is_thorough() and (reason := _fault_of_the_evaluator(expectation, index, expected)):
            _acquit(reason)
        return None
    judgement = proof.judge(output)
    if judgement.is_wrong and (apart < arrays.distance(actual, ours) or not apart or output.setup.has_other_dtype):
        found = mismatches.traced(check, output, judgement)
        return dataclasses.replace(found, other_run=_other_run(execution, index, expected))
    is_about_values = actual.shape == expected.shape and not arrays.is_same(actual, expected)
    if not judgement.is_wrong and (is_about_values or judgement.ruling is Ruling.UNCHECKED):
        _acquit(judgement.reason)
    return None


def _by_deeper_reference(
    check: record.Comparison, execution: Execution, index: int, expected: Any
) -> record.Comparison | None:
    return _by_reference(check, execution, index, expected, is_deeper=True) if mismatches.may_go_deeper() else None


def _fault_of_the_evaluator(expectation: Expectation, index: int, expected: Any) -> str:
    """Return a reason where the script's expected value is a wrong one from ONNX's evaluator."""
    execution, name = expectation.execution, expectation.reference.name
    if not isinstance(execution.model, OnnxModel) or not expectation.is_near(index, execution.outputs[index]):
        return ""
    with contextlib.suppress(Exception):  # then the evaluator is not where the script's value came from
        raw = onnx_running.evaluate_as_it_is(execution.model.proto, execution.inputs)[index]
        if arrays.is_same(raw, expected) and not expectation.is_near(index, raw):
            converted = " after the model is converted to a later opset" if name == OnnxEvaluator.name else ""
            return f"the script's reference, ONNX's evaluator, is wrong here: TVM agrees with {name}{converted}"
    return ""


def own_expectation(actual: Any) -> Any:
    """For a check whose expected value is `...`. Without a reference there is nothing to differ from."""
    why = "no run gave it"
    with events.own_work("computing the expected value"):
        for execution, index in state.current().executions.giving(actual):
            if _agrees_with_numpy(execution, index):
                events.emit(protocol.Expected(describe(actual, "expected", with_data=True)))
                return actual
            try:
                expected = expectations.for_run(execution).outputs[index]
            except NoReferenceError as error:
                why = str(error)
                break
            if execution.in_place and arrays.is_same(execution.inputs[index], expected):
                continue  # an input that happens to equal the output
            events.emit(protocol.Expected(describe(expected, "expected", with_data=True)))
            return expected
    events.emit(protocol.Unchecked("the value that the script checks", why))
    return actual


def _agrees_with_numpy(execution: Execution, index: int) -> bool:
    """Most candidates are right, and this shows it without a build for each operator. It never shows one wrong."""
    if state.watch().reference != protocol.ONE_AT_A_TIME:
        return False
    with contextlib.suppress(Exception):  # the real reference then decides
        quick = registry.references_for(execution, is_deeper=True)[0].compute(execution.inputs)[index]
        actual = execution.outputs[index]
        return actual.dtype == quick.dtype and arrays.is_close(actual, quick, 8 * arrays.epsilon([quick.dtype]), 0)
    return False
