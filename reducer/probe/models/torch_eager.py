"""Run a model in eager PyTorch, and report the type of each variable of the script's `forward` methods."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import sys
import zlib
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .. import devices, events, state
from ..shared import values
from .literals import describe, is_readable, literal

_MOST_COPIED = 64_000_000  # weights


def run(model: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """The script must not notice: its inputs, buffers and random numbers stay as they were."""
    torch = sys.modules["torch"]
    tensors = filter(torch.is_tensor, (*torch.utils._pytree.tree_leaves((args, kwargs)), *model.parameters()))
    if any(tensor.is_cuda and not is_readable(tensor) for tensor in tensors):
        return
    args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: t.detach().clone(), (args, kwargs))
    model = with_own_state(model)
    with torch.random.fork_rng(devices=[]), torch.no_grad(), reporting_variables(), _reporting_submodules(model):
        model(*args, **kwargs)


def with_own_state(model: Any, shares_weights: bool = True) -> Any:
    """A copy whose buffers and attributes a call may change unnoticed."""
    try:
        return copy.deepcopy(model, {id(weight): weight for weight in model.parameters() if shares_weights})
    except Exception:  # a lock, a file or a computed tensor among its attributes; each refuses in its own way
        return model


class Frozen:
    """A module as it was when TVM imported it. The script may later run it, train it or load other weights."""

    def __init__(self, model: Any) -> None:
        self._live, self._digests = model, _digests(model)
        weights = sum(weight.numel() for weight in model.parameters())
        self._model = with_own_state(model, shares_weights=weights > _MOST_COPIED or not state.watch().audit)

    def is_as_imported(self) -> bool:
        """Of the script's own module. TVM's constants may share their memory with its weights."""
        return _digests(self._live) == self._digests

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _digests(self._model) != self._digests:
            raise ValueError("the script has changed the model's weights since TVM imported it")
        with sys.modules["torch"].no_grad(), devices.without_tf32():
            return with_own_state(self._model)(*args, **kwargs)


def _digests(model: Any) -> list[int]:
    """Enough to notice new weights, without holding a second copy of them."""
    weights = (each.detach().cpu().contiguous().flatten() for each in model.parameters() if is_readable(each))
    return [zlib.crc32(each.view(sys.modules["torch"].uint8).numpy()) for each in weights]


@contextlib.contextmanager
def _reporting_submodules(model: Any) -> Iterator[None]:
    """Report each result under the expression that gives it: `self.encoder()`, `self.encoder()[0]` and so on."""
    results: dict[str, dict[str, values.Value]] = {}

    def record(owner: str, call: str, _module: Any, _args: Any, result: Any) -> None:
        parts = {call: result}
        if isinstance(result, dict):
            parts.update({f"{call}.{key}": item for key, item in result.items()})
        if isinstance(result, (tuple, list)) or hasattr(result, "to_tuple"):
            parts.update({f"{call}[{index}]": result[index] for index in range(len(result))})
        results.setdefault(owner, {}).update({key: _value(item) for key, item in parts.items()})

    with contextlib.ExitStack() as hooks:
        for parent in filter(_is_from_script, model.modules()):
            for name, child in parent.named_children():
                if not isinstance(child, sys.modules["torch"].jit.ScriptModule):  # these take no hooks
                    hook = functools.partial(record, type(parent).__name__, f"self.{name}()")
                    hooks.callback(child.register_forward_hook(hook).remove)
        yield
    if results:
        events.report_values(results)


def _is_from_script(module: Any) -> bool:
    code = getattr(inspect.getattr_static(type(module), "forward"), "__code__", None)
    return code is not None and code.co_filename == state.current().job.script


@contextlib.contextmanager
def reporting_variables() -> Iterator[None]:
    def on_call(frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if code.co_name == "forward" and code.co_argcount and code.co_filename == state.current().job.script:
            frame.f_trace_lines = False
            return on_return
        return None

    def on_return(frame: FrameType, event: str, _argument: Any) -> Any:
        if event == "return":
            variables = dict(frame.f_locals)
            owner = type(variables.pop(frame.f_code.co_varnames[0], None)).__name__
            events.report_values({owner: {name: _value(item) for name, item in variables.items()}})
        return on_return

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)


def _value(item: Any) -> values.Value:
    """An error here would be taken for the model's own, so a tensor that cannot be described has no known type."""
    torch = sys.modules["torch"]
    if not isinstance(item, torch.Tensor):
        return values.Value(text=literal(item) if isinstance(item, (int, float)) else "")
    if item.is_nested or item.is_quantized:
        return values.Value()
    if type(item).__name__ in ("Tensor", "Parameter"):
        with contextlib.suppress(RuntimeError, TypeError):  # it has no storage under `vmap` or within `cond`
            return describe(item)
    # Under torch.export: adds which sizes are symbolic to what the eager run reported.
    return values.Value(dynamic=tuple(axis for axis, size in enumerate(item.shape) if not isinstance(size, int)))
