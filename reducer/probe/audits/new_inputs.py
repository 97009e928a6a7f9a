"""Whether a changed script is right for its model, and not only for the inputs that it happens to have.

The compiled code is run on new values and at a second size. The model itself decides which inputs are valid.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import arrays, events, protocol, state
from ..chains import Execution
from ..models import signatures
from ..references import registry
from ..shared import values
from . import compiled, proof, samples, switches
from .expectation import Expectation
from .observations import Output
from .proof import Claim, Ruling

_MOST_SETS = 16  # of other inputs, whose values a search holds side by side
_LARGE = 100_000  # elements


class FaultError(Exception):
    """The changed script computes something else than the model does."""


def audit() -> None:
    lacking = state.watch().lacks_pass
    trials = [_InTvm(each) for each in compiled.functions(with_unused=bool(lacking))]
    try:
        are_right = [each.run() for each in trials]
    except FaultError as fault:
        events.emit(protocol.Retried(fault=" ".join(str(fault).split())[:400]))
        return
    doubted = {each.function.build for each, is_right in zip(trials, are_right) if not is_right}
    right = {build for each in trials if (build := each.function.build) and build not in doubted}
    refused = tuple(index for each in trials for index in each.refused)
    events.emit(protocol.Retried(tuple(each.id for each in right), refused, any(each.is_static for each in trials)))
    if lacking and not (right and right.issuperset(compiled.builds())):
        events.in_fork("looking for the pass's option", lambda: switches.report(lacking), may_crash=True)


def for_the_model(execution: Execution) -> list[list[Any]]:
    """Return the inputs of a run, and others that the model takes: at other sizes, and with other values."""
    original = _Original(execution)
    others = [each.execution.inputs for each in original.at_other_sizes()]
    for group in original.groups():
        others += [each.execution.inputs for each in original.redrawn(group, samples.FAR, any_sign=True)]
    is_large = sum(each.size for each in arrays.tensors_in(execution.inputs)) > _LARGE
    return [execution.inputs, *others[: 1 if is_large else _MOST_SETS]]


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

    def at_other_sizes(self) -> Iterator[Expectation]:
        """Change all dynamic axes together, and then those of each name alone, so that no two are alike by chance."""
        shapes = [each.shape or () for each in self._declared]
        names = list(dict.fromkeys(size for shape in shapes for size in shape if signatures.is_dynamic(size)))
        for chosen in [names, *([name] for name in names if len(names) > 1)]:
            axes = [[axis for axis, size in enumerate(shape) if size in chosen] for shape in shapes]
            valid = filter(None, map(self._expected, samples.resized(self._inputs, axes)))
            yield from itertools.islice(valid, None if chosen is names else 1)


class _InTvm:
    """The trials of one compiled function."""

    def __init__(self, function: compiled.Compiled) -> None:
        self.function = function
        self.refused: list[int] = []  # the inputs for which the compiled code refuses another value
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
                self.refused += group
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
