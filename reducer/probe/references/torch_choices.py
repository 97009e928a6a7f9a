"""Run PyTorch with each choice that it is free to make made in another way.

An operator is known by what it takes and gives, not by its name.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def made_otherwise(size: float, seed: int) -> Iterator[None]:
    """Weights move by `size` of their value, ties break at random, and what is undefined holds something else."""
    torch = sys.modules["torch"]
    generator = torch.Generator().manual_seed(seed)

    def noise(like: Any) -> Any:
        return size * (2 * torch.rand(like.shape, generator=generator, dtype=torch.float64) - 1).to(like.device)

    def moved(weight: Any) -> Any:
        return (weight.double() * (1 + noise(weight))).to(weight.dtype) if weight.is_floating_point() else weight

    def dispatch(_mode: Any, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = torch.utils._pytree.tree_map_only(torch.nn.Parameter, moved, args), kwargs or {}
        result = operator(*args, **kwargs)
        if not args or not torch.is_tensor(args[0]) or not args[0].numel() or operator._schema.is_mutable:
            return result
        with contextlib.suppress(RuntimeError, TypeError):  # it has no float64 form, so it leaves no such choice
            if "dtype" in kwargs or torch.Tag.pointwise in operator.tags:
                return _with_undefined_changed(operator, args, kwargs, result)
            return _with_ties_broken(operator, args, kwargs, result, noise)
        return result

    base = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
    was = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=True)  # an empty tensor is then full of NaN
    try:
        with type("Otherwise", (base,), {"__torch_dispatch__": dispatch})():
            yield
    finally:
        torch.use_deterministic_algorithms(was[0], warn_only=was[1])


def _with_undefined_changed(operator: Any, args: Any, kwargs: dict[str, Any], result: Any) -> Any:
    """A float that no integer can hold, and the overflow of a signed integer of 32 bits or more."""
    torch = sys.modules["torch"]
    if not torch.is_tensor(result) or result.is_floating_point() or result.dtype == torch.bool:
        return result
    if "dtype" in kwargs and args[0].is_floating_point() and "copy" in operator.__name__:
        exact = args[0].double().trunc()
    elif "dtype" not in kwargs and result.dtype in (torch.int32, torch.int64):
        exact = operator(*torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.double, args), **kwargs)
    else:
        return result
    limits = torch.iinfo(result.dtype)
    return torch.where((exact >= float(limits.min)) & (exact <= float(limits.max)), result, ~result)


def _with_ties_broken(operator: Any, args: Any, kwargs: dict[str, Any], result: Any, noise: Any) -> Any:
    """An operator that gives int64 even for floats gives positions. Those are taken from a slightly moved operand."""
    torch, results = sys.modules["torch"], result if isinstance(result, tuple) else (result,)
    if not any(torch.is_tensor(each) and each.dtype == torch.int64 for each in results) or args[0].is_complex():
        return result
    if kwargs.get("stable"):
        return result
    operand = args[0].double()
    scale = operand.nan_to_num(0, 0, 0).abs().max().clamp(min=1e-30) if args[0].is_floating_point() else 1
    moved = operator(operand + scale * noise(operand), *args[1:], **kwargs)
    others = moved if isinstance(moved, tuple) else (moved,)
    chosen = [
        other if torch.is_tensor(other) and other.dtype == torch.int64 and other.shape == each.shape else each
        for each, other in zip(results, others)
    ]
    return tuple(chosen) if isinstance(result, tuple) else chosen[0]
