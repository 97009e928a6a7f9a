"""Run a model in eager PyTorch, and report the type of each variable of the script's `forward` methods."""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .. import events
from ..shared import values
from .literals import UnwritableError, describe, literal


def run(model: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """The script must not notice: its inputs, buffers and random numbers stay as they were."""
    torch = sys.modules["torch"]
    args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: t.detach().clone(), (args, kwargs))
    if any(True for _ in model.buffers()):
        with contextlib.suppress(Exception):
            model = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    with torch.random.fork_rng(devices=[]), torch.no_grad(), reporting_variables():
        model(*args, **kwargs)


@contextlib.contextmanager
def reporting_variables() -> Iterator[None]:
    def on_call(frame: FrameType, _event: str, _argument: Any) -> Any:
        if frame.f_code.co_name == "forward" and frame.f_code.co_filename == events.script_path():
            frame.f_trace_lines = False
            return on_return
        return None

    def on_return(frame: FrameType, event: str, _argument: Any) -> Any:
        if event == "return":
            variables = dict(frame.f_locals)
            owner = type(variables.pop(frame.f_code.co_varnames[0])).__name__
            with contextlib.suppress(Exception):
                events.report_values({owner: {name: _value(item) for name, item in variables.items()}})
        return on_return

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)


def _value(item: Any) -> values.Value:
    if not isinstance(item, sys.modules["torch"].Tensor):
        try:
            return values.Value(text=literal(item) if isinstance(item, (int, float)) else "")
        except UnwritableError:
            return values.Value()
    if type(item).__name__ in ("Tensor", "Parameter"):
        return describe(item)
    # Under torch.export: adds which sizes are symbolic to what the eager run reported.
    return values.Value(dynamic=tuple(axis for axis, size in enumerate(item.shape) if not isinstance(size, int)))
