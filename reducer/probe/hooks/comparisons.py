"""The comparisons of NumPy, TVM and torch, where a script applies them to what TVM has computed."""

from __future__ import annotations

import functools
from typing import Any

from .. import events, state
from ..audits import explanations
from ..models.literals import as_array, leaves
from ..patching import Call, hook, when_imported
from ..shared import record
from . import exceptions

_CHECKS = {
    "numpy.testing": ("assert_allclose", "assert_array_equal", "assert_array_almost_equal"),
    "tvm.testing": ("assert_allclose",),
    "torch.testing": ("assert_close",),
    "numpy": ("allclose", "array_equal"),
}


def install() -> None:
    def hook_checks(home: str, module: Any) -> None:
        for name in _CHECKS[home]:
            hook(module, name, functools.partial(_compare, f"{home}.{name}"))

    for home in _CHECKS:
        when_imported(home, functools.partial(hook_checks, home))


def _compare(function: str, call: Call) -> Any:
    if not state.current().executions.all:
        return call()
    if call[1] is Ellipsis:  # a flattened script leaves the expected value to us
        call = Call(call.plain, (call[0], explanations.own_expectation(call[0])), call.kwargs)
    try:
        with events.nested():
            agreed = call()
    except AssertionError as error:
        exceptions.note(error, is_check=True, comparison=_disagreement(function, call))
        raise
    if agreed is None or agreed:
        with events.own_work("following a comparison"):
            for pair in zip(*_sides(call)):
                state.current().executions.note_agreement(*pair)
    if agreed is not None:
        state.current().failed_comparison = None if agreed else _disagreement(function, call)
    return agreed


def _sides(call: Call) -> list[list[Any]]:
    """A list of numbers is one array, and a list of arrays is several."""
    sides = []
    for side in (call[0], call[1]):
        parts = leaves(side)
        sides.append(list(map(as_array, parts if all(hasattr(part, "shape") for part in parts) else [side])))
    return sides


def _disagreement(function: str, call: Call) -> record.Comparison | None:
    with events.own_work("following a comparison"):
        given = call.arguments
        if any(hasattr(side, "copyfrom") for side in (call[0], call[1])):
            return None  # NumPy cannot read a tensor of TVM's, so this check fails whatever that holds
        limits = [f"{name}={given[name]}" for name in ("rtol", "atol", "decimal") if given.get(name) is not None]
        if given.get("strict"):
            limits.append("strict=True")
        return explanations.explain_check(function, ", ".join(limits), _sides(call))
    return None
