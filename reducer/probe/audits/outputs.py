"""The property "values", for outputs that the script has not itself compared.

A difference is TVM's fault only where the answer is defined and stable, and the reference is right. Any other output
that is not shown to be right is reported as unchecked.
"""

from __future__ import annotations

import importlib.util
import sys
import time
from dataclasses import dataclass

from .. import arrays, events, protocol, state
from ..chains import Execution
from ..references.reference import NoReferenceError
from ..shared import record
from . import expectation as expectations
from . import hazards, mismatches
from .expectation import Expectation, Opinions, Steadiness

_MOST_SECONDS = 20.0
_MOST_REASONS = 50


@dataclass(frozen=True)
class Right:
    pass


@dataclass(frozen=True)
class Wrong:
    comparison: record.Comparison


@dataclass(frozen=True)
class Doubtful:
    why: str


def audit(script_failed: bool) -> None:
    """Report the first output that is wrong, and each before it that could not be judged."""
    executions, deadline = state.current().executions, time.monotonic() + _MOST_SECONDS
    compared, doubts, is_wrong = 0, [], False
    for execution in (each for each in executions.all if not each.timed):
        for index in _results(execution):
            found: Right | Wrong | Doubtful = Right()
            if index not in execution.checked and time.monotonic() > deadline:
                found = Doubtful(f"the outputs before it took all of our {_MOST_SECONDS:g} s")
            elif index not in execution.checked and not (execution.checked and execution.in_place):
                found = _judged(execution, index, script_failed)
            compared += isinstance(found, Right)
            if isinstance(found, Doubtful):
                doubts.append(protocol.Unchecked(_named(execution, index), " ".join(found.why.split())[:400]))
            if is_wrong := isinstance(found, Wrong):
                break
        if is_wrong:
            break
    state.current().has_wrong_output = is_wrong
    count = len(doubts) + executions.dropped
    if executions.dropped:
        doubts.append(protocol.Unchecked(f"{executions.dropped} outputs of other runs", "they were too large to keep"))
    for doubt in list(dict.fromkeys(doubts))[:_MOST_REASONS]:
        events.emit(doubt)
    events.emit(protocol.Tally(compared, count))


def report_wrong() -> None:
    """Of runs that we have made ourselves, whose other outputs are nothing to the user."""
    for execution in state.current().executions.all:
        for index in _results(execution):
            _judged(execution, index, script_failed=False)


def _results(execution: Execution) -> list[int]:
    """Of a TIR function's arguments, those that it was meant to write, or did."""
    indices = list(range(len(execution.outputs)))
    if not execution.in_place:
        return indices
    if execution.checked:
        return sorted(execution.checked)
    try:
        versions = [execution.outputs, expectations.for_run(execution).outputs]
    except NoReferenceError:
        versions = [execution.outputs]
    written = [i for i in indices if any(not arrays.is_same(execution.inputs[i], each[i]) for each in versions)]
    return written or indices[-1:]


def _named(execution: Execution, index: int) -> str:
    return f"{'argument' if execution.in_place else 'output'} {index} of `{execution.function}`"


def _judged(execution: Execution, index: int, script_failed: bool) -> Right | Wrong | Doubtful:
    """An operator that is wrong alone spoils the first reference. The script's own check then chooses between two."""
    found = _by(execution, index, script_failed, is_deeper=False)
    if isinstance(found, Wrong):
        events.emit(protocol.Mismatched(found.comparison))
    if mismatches.may_go_deeper() and (script_failed or not isinstance(found, Wrong)):
        deeper = _by(execution, index, script_failed, is_deeper=True)
        if isinstance(deeper, Wrong):
            events.emit(protocol.Mismatched(deeper.comparison))
            return deeper
    return found


def _by(execution: Execution, index: int, script_failed: bool, is_deeper: bool) -> Right | Wrong | Doubtful:
    try:
        return _against(expectations.for_run(execution, is_deeper), index, script_failed)
    except NoReferenceError as error:
        return Doubtful(str(error))
    except Exception as error:  # one output's trouble must not hide the others, nor read as a pass
        return Doubtful(f"our check of it failed: {error!r}")


def _against(expectation: Expectation, index: int, script_failed: bool) -> Right | Wrong | Doubtful:
    execution, reference = expectation.execution, expectation.reference
    actual, expected = execution.outputs[index], expectation.outputs[index]
    if actual.dtype.kind in "OUS":
        return Right() if arrays.is_same(actual, expected) else Doubtful("it is no tensor of numbers")
    if why := expectation.too_coarse(index):
        return Doubtful(why)
    if expectation.is_near(index, actual) or expectation.is_rounding(index):
        return _of_dtypes(expectation, index) if script_failed else Right()
    is_scripts_too = _is_scripts_too(expectation, index)
    if reference.is_deeper and not script_failed and not is_scripts_too:
        return Doubtful("only a reference of our own writing differs")
    if not expectation.is_repeatable:
        return Doubtful(f"{reference.name} gives another result each time")
    opinions = expectation.opinions(index)
    if opinions.with_tvm:
        return Doubtful(
            f"the references disagree: {opinions.with_tvm} gives what TVM does, and {reference.name} does not"
        )
    if expectation.undefined:
        return Doubtful(f"the program has {min(expectation.undefined)}")
    steadiness = expectation.steadiness(index, is_thorough=mismatches.may_go_deeper())
    if steadiness is Steadiness.ON_A_THRESHOLD and (is_scripts_too or len(execution.model.operators()) == 1):
        hazards.report(execution.link.id, {protocol.Hazard(expectations.ON_A_THRESHOLD)})
    elif steadiness is not Steadiness.STABLE:
        return Doubtful(steadiness.value)
    has_own_value = (is_scripts_too or script_failed) and not mismatches.is_from_the_evaluator(expected)
    if reference.needs_witness and not opinions.with_reference and not has_own_value:
        return Doubtful(_no_witness(reference.name))
    check = record.Comparison(
        "numpy.testing.assert_allclose",
        str(expectation.tolerances(index)),
        mismatches.nature(actual, expected, execution),
    )
    return Wrong(mismatches.traced(check, expectation, index, opinions))


def _of_dtypes(expectation: Expectation, index: int) -> Right | Wrong:
    """The right values in another dtype count only where that is why the script fails, which the reducer finds out."""
    actual, expected = expectation.execution.outputs[index], expectation.outputs[index]
    if actual.dtype == expected.dtype or actual.dtype.kind not in "biuf" or expectation.reference.is_deeper:
        return Right()
    check = record.Comparison(
        "numpy.testing.assert_allclose", f"{expectation.tolerances(index)}, strict=True", "dtypes"
    )
    return Wrong(mismatches.traced(check, expectation, index, Opinions()))


def _no_witness(name: str) -> str:
    said = f"TVM and {name} disagree, and no second witness agrees with either, so we cannot tell who is right"
    if importlib.util.find_spec("onnxruntime") is None:
        return f"{said}. Install onnxruntime beside TVM (pip install onnxruntime)"
    return f"{said}. Give the expected value, with --inputs or in a check of the script's"


def _is_scripts_too(expectation: Expectation, index: int) -> bool:
    """Whether a script that only prints has itself computed this value: in a comparison, or in a variable."""
    if any((each.run, each.output) == (expectation.execution.link.id, index) for each in state.current().explained):
        return True
    numpy = sys.modules["numpy"]
    held = (each for each in vars(sys.modules["__main__"]).values() if isinstance(each, (numpy.ndarray, numpy.generic)))
    return any(expectation.is_near(index, each) for each in held if each.dtype.kind in "biuf")
