"""Look at a run from the other side of a step that is not known to keep values.

The module that such a step made is the reference for all that follows. The model before it still says what the module
that the step was given has to compute.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from .. import arrays, state, versions
from ..chains import Change, Execution, Link
from ..models import signatures
from ..models.literals import as_array, leaves
from ..models.relax_model import RelaxModel
from ..references.reference import NoReferenceError
from ..shared import record
from .blame import build_and_run


@dataclasses.dataclass(frozen=True)
class Crossing:
    """One run, as it looks from before one boundary."""

    link: Link  # the step that is the boundary
    view: Execution  # the run's outputs, with the earlier reference and the arguments that it takes for them
    is_exact: bool  # those arguments are known to mean the same, and the step to keep values

    @property
    def passes(self) -> list[Change]:
        """The passes of the step that came before its first untrusted one."""
        found, module = [], self.link.given
        for change in self.link.changes:
            if not change.keeps_values or not _is_same(module, change.before):
                break
            found.append(change)
            module = change.after
        return found

    @property
    def module(self) -> Any:
        """The last module that is meant to compute what the earlier reference does."""
        return self.passes[-1].after if self.passes else self.link.given

    @property
    def has_steps_before(self) -> bool:
        return not self.view.model.is_module or not _is_same(self.view.model.module, self.module)

    def call(self) -> Any:
        """Build that module for the CPU and run it. Return what holds its results."""
        return build_and_run(self.module, self.view.function, self.view.inputs, self.view.in_place)

    def run(self) -> Execution:
        try:
            results = leaves(self.call())
        except Exception as error:  # it may be for another target, or not be ready to be built
            raise NoReferenceError(f"we could not run it: {str(error).strip()[-200:]}") from error
        link = dataclasses.replace(self.view.link, source=Link(record.Build(), self.link.source, module=self.module))
        outputs = list(map(as_array, results))
        numbers = {index for index, leaf in enumerate(results) if not hasattr(leaf, "dtype")}
        # The script's expected values still say which of a TIR function's arguments are results.
        return dataclasses.replace(self.view, link=link, outputs=outputs, numbers=numbers)


def crossings(execution: Execution) -> Iterator[Crossing]:
    """Yield one for each boundary, the latest first. Raise NoReferenceError at one whose arguments we cannot tell."""
    inputs, after = execution.inputs, execution.model
    for link in reversed(execution.link.chain()):
        if link.boundary is None or link.source is None:
            continue
        before = RelaxModel(link.given)
        if not before.defines(execution.function) or not isinstance(after, RelaxModel):
            return  # the step has made this function
        inputs, is_exact = _arguments_before(link, before, after, execution.function, inputs)
        earlier = dataclasses.replace(execution.link, origin=link.boundary.origin, doubt=link.source.doubt)
        view = dataclasses.replace(execution, link=earlier, inputs=inputs)
        yield Crossing(link, view, is_exact and link.boundary.only_changes_interface)
        after = link.boundary.origin


def views(execution: Execution) -> list[Execution]:
    """Return the run as each model on its way sees it, the earliest model first."""
    found = [execution]
    with contextlib.suppress(NoReferenceError):
        for crossing in crossings(execution):
            found.insert(0, crossing.view)
    return found


def _arguments_before(
    link: Link, before: RelaxModel, after: RelaxModel, function: str, inputs: list[Any]
) -> tuple[list[Any], bool]:
    """Return the arguments for the function as it was before a step, and whether they are known to mean the same."""
    old, new = ([versions.name_of(each) for each in model.function(function).params] for model in (before, after))
    has_new_functions = not all(map(before.defines, after.public_functions()))
    if has_new_functions and (unprepared := _unprepared(before, inputs, len(old))):
        found, is_exact = unprepared, True
    elif old == new:
        found, is_exact = inputs, not has_new_functions
    elif link.bound and set(old) <= {*new, *link.bound}:
        known = {**link.bound, **dict(zip(new, inputs))}
        found, is_exact = [known[name] for name in old], len(set(old)) == len(old) and not has_new_functions
    elif len(_unpacked(inputs)) == len(old):
        found, is_exact = _unpacked(inputs), any(isinstance(each, list) for each in inputs) and not has_new_functions
    else:
        raise NoReferenceError("we cannot tell which arguments it takes for those of the run")
    declared = signatures.of_function(before.module, function)
    cast = [each.astype(kind.dtype) if _needs_a_cast(each, kind.dtype) else each for each, kind in zip(found, declared)]
    is_as_declared = all(
        str(getattr(each, "dtype", "")) == kind.dtype for each, kind in zip(found, declared) if kind.dtype
    )
    return cast, is_exact and is_as_declared


def _unprepared(before: RelaxModel, inputs: list[Any], count: int) -> list[Any] | None:
    """Where a new function has prepared the last arguments, return those that it made them of in their place."""
    given = _unpacked(inputs)
    for run in state.current().executions.all:
        kept = len(given) - len(run.outputs)
        if not before.defines(run.function) and kept >= 0 and arrays.is_same(given[kept:], run.outputs):
            found = [*given[:kept], *_unpacked(run.inputs)]
            return found if len(found) == count else None
    return None


def _unpacked(inputs: list[Any]) -> list[Any]:
    return list(itertools.chain(*(each if isinstance(each, list) else [each] for each in inputs)))


def _needs_a_cast(value: Any, dtype: str) -> bool:
    return arrays.is_floating(value) and "float" in dtype and str(value.dtype) != dtype


def _is_same(first: Any, second: Any) -> bool:
    return first is second or versions.are_same(versions.functions_of(first), versions.functions_of(second))
