"""Whether a changed script is right for its model, and not only for the inputs that it happens to have.

The compiled code is run on new values and at a second size. A model that was rewritten is also compared with the
original without TVM, on values across the range of each dtype. The original decides which inputs are valid.
"""

from __future__ import annotations

import dataclasses
import functools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import arrays, events, protocol, state
from ..chains import Execution
from ..model import Model
from ..models import signatures
from ..references import registry
from ..references.reference import NoReferenceError
from ..shared import values
from . import compiled, proof, samples, switches
from .expectation import Expectation
from .observations import Output
from .proof import Claim, Ruling


class FaultError(Exception):
    """The changed script computes something else than the model does."""


def audit() -> None:
    lacking = state.watch().lacks_pass
    trials = [_InTvm(each) for each in compiled.functions(with_unused=bool(lacking))]
    try:
        are_right = [[each.run(), _compare_rewrite(each.function.execution, each.fixed)] for each in trials]
    except FaultError as fault:
        events.emit(protocol.Retried(fault=" ".join(str(fault).split())[:400]))
        return
    doubted = {each.function.build for each, answers in zip(trials, are_right) if not all(answers)}
    right = {build for each in trials if (build := each.function.build) and build not in doubted}
    fixed = tuple(index for each in trials for index in each.fixed)
    events.emit(protocol.Retried(tuple(each.id for each in right), fixed, any(each.is_static for each in trials)))
    if lacking and not (right and right.issuperset(compiled.builds())):
        events.in_fork("looking for the pass's option", lambda: switches.report(lacking), may_crash=True)


class _Original:
    """The model as the script had it, and what it gives for other inputs than those of one run."""

    def __init__(self, execution: Execution) -> None:
        self._execution, self._inputs = execution, execution.inputs
        self.given = self._expected(self._inputs)

    @functools.cached_property
    def _declared(self) -> list[values.Value]:
        return self._execution.model.input_types(self._execution.function)[: len(self._inputs)]

    def groups(self) -> list[list[int]]:
        groups = samples.groups(self._inputs[: len(self._declared)])
        if self._execution.model.is_module:  # nothing tells which integers a module may be given
            return [group for group in groups if arrays.is_floating(self._inputs[group[0]])]
        return groups

    def _expected(self, inputs: list[Any]) -> Expectation | None:
        """Return None where the model does not take these inputs, or leaves its result undefined."""
        try:
            if samples.shapes(inputs) != samples.shapes(self._inputs):
                self._execution.model.require_sizes(inputs)
            expected = _expectation(dataclasses.replace(self._execution, inputs=inputs))
        except Exception:  # each library has its own errors for what it cannot run
            return None
        return None if expected.undefined else expected

    def _most_telling(self, candidates: Iterable[list[Any]]) -> Expectation | None:
        """Prefer inputs that change the result, and then those within every operator's domain, where it is finite."""
        best, best_rank = None, (False, False)
        for inputs in candidates:
            expected = None if arrays.is_same(inputs, self._inputs) else self._expected(inputs)
            if expected is None:
                continue
            is_new = self.given is None or not arrays.is_same(expected.outputs, self.given.outputs)
            rank = (is_new, all(map(arrays.is_finite, expected.outputs)))
            if all(rank):
                return expected
            if best is None or rank > best_rank:
                best, best_rank = expected, rank
        return best

    def redrawn(self, group: list[int], reaches: Iterable[tuple[int, float]], any_sign: bool) -> Iterator[Expectation]:
        for reach in reaches:
            if expected := self._most_telling(samples.redrawn(self._inputs, group, reach, any_sign)):
                yield expected
                is_reshaped = self.given and samples.shapes(expected.outputs) != samples.shapes(self.given.outputs)
                if is_reshaped and samples.may_be_sizes(self._inputs[group[0]]):
                    return  # a large size would take all memory

    def resized(self) -> Expectation | None:
        shapes = [each.shape or () for each in self._declared]
        if self._execution.model.is_module:
            # No reference refuses sizes that do not fit a module's signature, so none may be tied to another.
            is_tied = any(not re.fullmatch(r"\w+", str(size)) for shape in shapes for size in shape)
            if is_tied or not all(each.is_tensor for each in self._declared):
                return None
        dynamic = [[axis for axis, size in enumerate(shape) if signatures.is_dynamic(size)] for shape in shapes]
        return self._most_telling(samples.resized(self._inputs, dynamic))


class _InTvm:
    """The trials of one compiled function."""

    def __init__(self, function: compiled.Compiled) -> None:
        self.function = function
        self.fixed: list[int] = []  # the inputs for which the compiled code refuses another value
        self.is_static = False  # it refuses another size, which the model takes
        self._are_judged: list[bool] = []

    def run(self) -> bool:
        """Return whether any trial could be judged. Raise FaultError where one is wrong."""
        original = _Original(self.function.execution)
        # Where even the first inputs fail, the trouble is in our way of calling it.
        if original.given is None or not self._takes(original.given, "its first inputs"):
            return False
        if resized := original.resized():
            self.is_static = not self._takes(resized, "a second size")
        for group in original.groups():
            trials = list(original.redrawn(group, samples.ORDINARY, any_sign=False))
            if not all(self._takes(each, f"other values of {_named(group)}") for each in trials):
                self.fixed += group
            elif trials:  # keep the new values, since uniform data can hide what the next input does
                original = _Original(trials[0].execution)
        first, *others = self._are_judged
        return any(others) if others else first  # a model may take no other values that we can make

    def _takes(self, expected: Expectation, inputs: str) -> bool:
        try:
            outputs = self.function.run(expected.execution.inputs)
        except Exception:  # a check in compiled code may raise an error of any type
            return False
        self._are_judged.append(_is_right(expected, outputs, lambda what: f"in TVM, {what} is then wrong for {inputs}"))
        return True


def _compare_rewrite(execution: Execution, fixed: list[int]) -> bool:
    """Return whether the model, if it was rewritten, could be compared. Raise FaultError where it differs."""
    imported = execution.link.root
    if imported.rewritten is None:
        return True
    old, new = imported.origin.result_dtypes(), imported.rewritten.result_dtypes()
    if old != new:
        if imported.origin.is_module:  # the import had converters of the script's, so it has lost the original
            return False
        raise FaultError(f"the rewritten model gives {', '.join(new)}, and the original {', '.join(old)}")
    inputs = execution.inputs[: len(imported.origin.input_types(execution.function))]
    link = dataclasses.replace(execution.link, origin=imported.origin, doubt="")
    original = _Original(dataclasses.replace(execution, link=link, inputs=inputs))
    if original.given is None:
        return False
    are_judged = [_is_same(original.given, imported.rewritten, "the script's inputs")]
    for group in (each for each in original.groups() if each[0] not in fixed):
        for expected in original.redrawn(group, samples.WHOLE_RANGE, any_sign=True):
            are_judged.append(_is_same(expected, imported.rewritten, f"other values of {_named(group)}"))
    return any(are_judged)


def _is_same(expected: Expectation, model: Model, inputs: str) -> bool:
    link = dataclasses.replace(expected.execution.link, origin=model)
    try:
        rewritten = _expectation(dataclasses.replace(expected.execution, link=link))
    except NoReferenceError as error:
        raise FaultError(f"the rewritten model does not take {inputs}: {error}") from error

    def words(what: str) -> str:
        return f"in {rewritten.reference.name} the rewrite changes {what} for {inputs}"

    for index, (new, old) in enumerate(zip(rewritten.outputs, expected.outputs)):
        if new.dtype != old.dtype:
            raise FaultError(words(f"the dtype of output {index}"))
    return _is_right(expected, rewritten.outputs, words)


def _expectation(execution: Execution) -> Expectation:
    """Return the model's own outputs, without the changed buffers that an expectation takes over from TVM's run."""
    if not execution.outputs:  # a run of our own making, whose number of outputs is not known yet
        execution.outputs = registry.references_for(execution, is_deeper=False)[0].compute(_copied(execution.inputs))
    expected, of_the_run = Expectation(execution, is_deeper=False), set(map(id, execution.outputs))
    expected.outputs = execution.outputs = [each for each in expected.outputs if id(each) not in of_the_run]
    return expected


def _is_right(expected: Expectation, outputs: list[Any], words: Callable[[str], str]) -> bool:
    """Return whether every output could be judged. Raise FaultError where one is wrong."""
    if len(outputs) < len(expected.outputs):
        raise FaultError(words("the number of outputs"))
    extra = len(outputs) - len(expected.outputs)  # TVM returns the buffers that a model has changed first
    expected.execution.outputs = list(map(_where_defined, outputs[extra:], expected.outputs))
    judgements = [proof.judge(Output(expected, index, Claim.HOLDS)) for index in range(len(expected.outputs))]
    for index, judgement in enumerate(judgements):
        if judgement.is_wrong:
            part = "the dtype of output" if judgement.ruling is Ruling.WRONG_DTYPE else "output"
            raise FaultError(words(f"{part} {index}"))
    return all(each.ruling is Ruling.RIGHT for each in judgements)


def _where_defined(actual: Any, expected: Any) -> Any:
    """Where the original overflows or leaves an operator's domain, any value will do."""
    if actual.shape != expected.shape or arrays.is_finite(expected) or not arrays.is_floating(actual):
        return actual
    numpy = sys.modules["numpy"]
    return numpy.where(numpy.isfinite(arrays.wide(expected)), arrays.wide(actual), arrays.wide(expected)).astype(
        actual.dtype
    )


def _copied(inputs: list[Any]) -> list[Any]:
    return arrays.with_each(inputs, lambda each: each.copy())


def _named(group: list[int]) -> str:
    return f"input {group[0]}" if len(group) == 1 else f"inputs {', '.join(map(str, group))}"
