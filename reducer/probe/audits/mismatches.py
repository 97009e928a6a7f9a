"""Describe a wrong output."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any

from .. import arrays, events, state
from ..chains import Execution
from ..shared import record
from . import blame, kernels
from .expectation import Expectation, Opinions


def may_go_deeper() -> bool:
    """Only the input chooses its reference. A candidate keeps it."""
    return not state.watch().reference


def nature(actual: Any, expected: Any, execution: Execution) -> str:
    dtypes = [getattr(each, "dtype", "") for each in (actual, expected, *execution.inputs)]
    found = arrays.nature(actual, expected, arrays.epsilon(dtypes))
    is_transformed = any(link.changes for link in execution.link.chain()) and all(
        map(arrays.is_finite, execution.inputs)
    )
    if (execution.in_place or is_transformed) and found == "NaN or infinity" and arrays.is_finite(expected):
        return "values"  # memory that a kernel never wrote holds anything, and so does what a pass has it read astray
    return found


def traced(check: record.Comparison, expectation: Expectation, index: int, opinions: Opinions) -> record.Comparison:
    execution = expectation.execution
    culprit = ""
    if state.watch().blame:
        with events.own_work("finding the first wrong operator"):
            culprit = blame.culprit(execution, expectation.outputs)
    if state.watch().locate:
        # A converter may leave an operator that cannot be built alone, which only means that this is not known.
        with events.own_work("checking each kernel"), contextlib.suppress(Exception):
            kernels.report(execution, expectation.outputs)
    is_special = check.nature == "NaN or infinity"  # only now is it known which side is the expected one
    return dataclasses.replace(
        check,
        nature=nature(execution.outputs[index], expectation.outputs[index], execution) if is_special else check.nature,
        run=execution.link.id,
        output=index,
        digest="",
        reference=expectation.reference.name,
        disagreeing=opinions.with_tvm,
        witness=opinions.with_reference,
        needs_special=not all(map(arrays.is_finite, execution.inputs)),
        culprit=culprit,
    )


def is_from_the_evaluator(value: Any) -> bool:
    return any(arrays.is_same(value, each) for each in state.current().evaluated)
