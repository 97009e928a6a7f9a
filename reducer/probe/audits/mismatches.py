"""Describe a wrong output."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any

from .. import arrays, events, state
from ..chains import Execution
from ..shared import record
from . import blame, wrong_steps
from .observations import Output
from .proof import Judgement, Ruling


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


def of_an_audit(output: Output, judgement: Judgement) -> record.Comparison:
    """Describe a wrong output that the script has not compared, by a check that shows it."""
    limits, found = str(output.tolerances), nature(output.actual, output.expected, output.expectation.execution)
    if judgement.ruling is Ruling.WRONG_DTYPE:
        limits += ", strict=True"
    return traced(record.Comparison("numpy.testing.assert_allclose", limits, found), output, judgement)


def traced(check: record.Comparison, output: Output, judgement: Judgement) -> record.Comparison:
    """Complete a check that fails with the run and the reference that it fails for."""
    expectation, execution = output.expectation, output.expectation.execution
    culprit = ""
    if state.watch().blame:
        with events.own_work("finding the first wrong operator"):
            culprit = blame.culprit(execution, output.index, output.expected)
    if state.watch().bisect:
        # A module or an operator need not be ready to be built alone, which only means that this is not known.
        with events.own_work("checking the values after each step"), contextlib.suppress(Exception):
            wrong_steps.report(expectation, output.index)
    found = check.nature
    if judgement.ruling is Ruling.WRONG_DTYPE:
        found = "dtypes"
    elif found == "NaN or infinity":  # only now is it known which side is the expected one
        found = nature(output.actual, output.expected, execution)
    elif found == "rounding" and not output.is_near():
        found = "values"
    return dataclasses.replace(
        check,
        nature=found,
        run=execution.link.id,
        output=output.index,
        digest="",
        reference=expectation.reference.name,
        disagreeing=output.heard.with_tvm,
        witness=output.heard.with_reference,
        needs_special=not all(map(arrays.is_finite, execution.inputs)),
        culprit=culprit,
    )
