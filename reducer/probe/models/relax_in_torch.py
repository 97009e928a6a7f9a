"""Relax's layers and movements in PyTorch, to tell a wrong kernel from a wrong converter. It never accuses TVM."""

from __future__ import annotations

import importlib
import importlib.util
import re
from collections.abc import Callable
from typing import Any

_SAME_NAME = {
    "erf": "erf",
    "rsqrt": "rsqrt",
    "round": "round",
    "clip": "clamp",
    "tril": "tril",
    "triu": "triu",
    "broadcast_to": "broadcast_to",
    "nn.gelu": "nn.functional.gelu",
    "nn.silu": "nn.functional.silu",
}
_CHANNELS_FIRST = ("NCW", "NCHW", "NCDHW")


def evaluate(name: str, attributes: Any, operands: list[Any]) -> Any:
    """None for an operator, or a form of one, that is not here."""
    if importlib.util.find_spec("torch") is None:
        return None
    torch = importlib.import_module("torch")
    layouts = {str(getattr(attributes, key, "NCW")) for key in ("layout", "data_layout", "out_layout")}
    if not layouts <= {*_CHANNELS_FIRST}:
        return None
    result = _computed(torch, name, attributes, [_tensor(torch, each) for each in operands])
    return None if result is None else result.numpy()


def _tensor(torch: Any, operand: Any) -> Any:
    if isinstance(operand, list):
        return [_tensor(torch, each) for each in operand]
    if not hasattr(operand, "dtype"):
        return operand
    return torch.tensor(operand.astype("float64") if "float" in str(operand.dtype) else operand)


def _computed(torch: Any, name: str, attributes: Any, operands: list[Any]) -> Any:
    if name in _SAME_NAME:
        function = torch
        for part in _SAME_NAME[name].split("."):
            function = getattr(function, part)
        return function(*operands)
    if layer := re.fullmatch(r"nn\.(conv|max_pool|avg_pool|adaptive_avg_pool)\dd(_transpose)?", name):
        return _WINDOWED[layer[1] + (layer[2] or "")](torch, attributes, *operands)
    table = {**_activations(torch, attributes), **_norms(torch, attributes), **_movements(torch, attributes)}
    return table[name](*operands) if name in table else None


def _ints(sizes: Any) -> list[int]:
    return [int(size) for size in sizes]


def _activations(torch: Any, attributes: Any) -> dict[str, Callable[..., Any]]:
    functional = torch.nn.functional
    return {
        "nn.gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
        "nn.leakyrelu": lambda x: functional.leaky_relu(x, attributes.alpha),
        "nn.softplus": lambda x: functional.softplus(x, attributes.beta, attributes.threshold),
        "nn.prelu": lambda x, a: functional.prelu(x.movedim(attributes.axis, 1), a).movedim(1, attributes.axis),
        "nn.softmax": lambda x: x.softmax(attributes.axis),
        "nn.log_softmax": lambda x: x.log_softmax(attributes.axis),
    }


def _norms(torch: Any, attributes: Any) -> dict[str, Callable[..., Any]]:
    functional = torch.nn.functional

    def is_over_last(x: Any, count: int) -> bool:
        return [axis % x.ndim for axis in _ints(attributes.axes)] == list(range(x.ndim - count, x.ndim))

    def affine(scale: Any, shift: Any) -> tuple[Any, Any]:
        return scale if attributes.scale else None, shift if attributes.center else None

    def layer_norm(x: Any, scale: Any, shift: Any) -> Any:
        if not is_over_last(x, scale.ndim):
            return None
        return functional.layer_norm(x, scale.shape, *affine(scale, shift), attributes.epsilon)

    def rms_norm(x: Any, scale: Any) -> Any:
        return functional.rms_norm(x, scale.shape, scale, attributes.epsilon) if is_over_last(x, scale.ndim) else None

    def group_norm(x: Any, scale: Any, shift: Any) -> Any:
        if attributes.channel_axis % x.ndim != 1 or not is_over_last(x, x.ndim - 2):
            return None
        return functional.group_norm(x, attributes.num_groups, *affine(scale, shift), attributes.epsilon)

    def batch_norm(x: Any, scale: Any, shift: Any, mean: Any, variance: Any) -> Any:
        is_training = bool(getattr(attributes, "training", False))
        moved = x.movedim(attributes.axis, 1)
        result = functional.batch_norm(
            moved, mean, variance, *affine(scale, shift), is_training, eps=attributes.epsilon
        )
        return result.movedim(1, attributes.axis)

    return {
        "nn.layer_norm": layer_norm,
        "nn.rms_norm": rms_norm,
        "nn.group_norm": group_norm,
        "nn.batch_norm": batch_norm,
    }


def _movements(torch: Any, attributes: Any) -> dict[str, Callable[..., Any]]:
    def sliced(x: Any, axes: Any, begin: Any, end: Any, strides: Any = None) -> Any:
        for index, axis in enumerate(axes):
            chosen = range(x.shape[axis])[begin[index] : end[index] : strides[index] if strides else 1]
            x = x.index_select(axis, torch.tensor(chosen, dtype=torch.int64))
        return x

    def padded(x: Any) -> Any:
        widths = _ints(attributes.pad_width)
        pairs = list(zip(widths[::2], widths[1::2]))[::-1]
        if attributes.pad_mode == "constant":
            return torch.nn.functional.pad(x, sum(pairs, ()), value=attributes.pad_value)
        if any(widths[:4]):  # PyTorch's other modes leave the batch and the channels alone
            return None
        return torch.nn.functional.pad(x, sum(pairs[: x.ndim - 2], ()), str(attributes.pad_mode))

    def taken(x: Any, indices: Any) -> Any:
        axis, mode = (attributes.axis or 0) % x.ndim, getattr(attributes, "mode", "fast")
        inside = indices % x.shape[axis] if mode == "wrap" else indices.clamp(0, x.shape[axis] - 1)
        if mode not in ("wrap", "clip") and not inside.equal(indices):
            return None
        return x[(slice(None),) * axis + (inside.long(),)]

    return {
        "astype": lambda x: x,
        "concat": lambda parts: torch.cat(parts, attributes.axis or 0),
        "stack": lambda parts: torch.stack(parts, attributes.axis or 0),
        "tile": lambda x: x.tile(_ints(attributes.repeats)),
        "repeat": lambda x: x.repeat_interleave(attributes.repeats, attributes.axis),
        "gather_elements": lambda x, indices: x.gather(attributes.axis, indices.long()),
        "strided_slice": sliced,
        "nn.pad": padded,
        "take": taken,
    }


def _padded(torch: Any, x: Any, padding: Any, value: float = 0) -> Any:
    """Relax lists all the leading widths, and then all the trailing ones."""
    widths, rank = _ints(padding), x.ndim - 2
    pairs = [(widths[axis], widths[axis + rank]) for axis in reversed(range(rank))]
    return torch.nn.functional.pad(x, sum(pairs, ()), value=value)


def _even(padding: Any) -> list[int] | None:
    widths = _ints(padding)
    before, after = widths[: len(widths) // 2], widths[len(widths) // 2 :]
    return before if before == after else None


def _layer(torch: Any, name: str, x: Any) -> Any:
    return getattr(torch.nn.functional, f"{name}{x.ndim - 2}d")


def _wide(x: Any) -> Any:
    """Return integers as int64, since the sums of a convolution may have a wider dtype than its operands."""
    return x if x.is_floating_point() else x.long()


def _conv(torch: Any, attributes: Any, x: Any, weight: Any) -> Any:
    if not str(attributes.kernel_layout).startswith("OI"):
        return None
    sizes = (_ints(attributes.strides), 0, _ints(attributes.dilation), attributes.groups)
    return _layer(torch, "conv", x)(_padded(torch, _wide(x), attributes.padding), _wide(weight), None, *sizes)


def _conv_transpose(torch: Any, attributes: Any, x: Any, weight: Any) -> Any:
    padding = _even(attributes.padding)
    if padding is None or not str(attributes.kernel_layout).startswith("IO"):
        return None
    sizes = (_ints(attributes.strides), padding, _ints(attributes.output_padding), attributes.groups)
    return _layer(torch, "conv_transpose", x)(_wide(x), _wide(weight), None, *sizes, _ints(attributes.dilation))


def _max_pool(torch: Any, attributes: Any, x: Any) -> Any:
    if attributes.ceil_mode and any(_ints(attributes.padding)[x.ndim - 2 :]):
        return None  # PyTorch would take our padding for data, and keep a last window that starts in it
    sizes = (_ints(attributes.pool_size), _ints(attributes.strides), 0, _ints(attributes.dilation))
    return _layer(torch, "max_pool", x)(
        _padded(torch, x, attributes.padding, -torch.inf), *sizes, ceil_mode=bool(attributes.ceil_mode)
    )


def _avg_pool(torch: Any, attributes: Any, x: Any) -> Any:
    padding = _even(attributes.padding)
    if padding is None or set(_ints(attributes.dilation)) != {1}:
        return None
    sizes = (_ints(attributes.pool_size), _ints(attributes.strides), padding)
    return _layer(torch, "avg_pool", x)(x, *sizes, bool(attributes.ceil_mode), bool(attributes.count_include_pad))


def _adaptive_avg_pool(torch: Any, attributes: Any, x: Any) -> Any:
    return _layer(torch, "adaptive_avg_pool", x)(x, _ints(attributes.output_size or x.shape[2:]))


_WINDOWED: dict[str, Callable[..., Any]] = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "adaptive_avg_pool": _adaptive_avg_pool,
}
