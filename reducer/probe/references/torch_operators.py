"""ONNX's plainer operators in PyTorch. A method takes an operator's inputs in order, and its attributes by name."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

from .scalars import snake_case

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Mul Neg Reciprocal Relu Round
    Sigmoid Sin Sinh Sqrt Sub Tan Tanh Where MatMul IsNaN"""
_DIRECT = {name: name.lower() for name in _SAME_NAME.split()}
_DIRECT |= {name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor", "Not")}
_DIRECT |= {f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor", "Not")}
_DIRECT |= {"Equal": "eq", "Less": "lt", "Greater": "gt", "LessOrEqual": "le", "GreaterOrEqual": "ge"}
_DIRECT |= {"Identity": "clone"}
_FOLDED = {"Min": "minimum", "Max": "maximum", "Sum": "add"}
_REDUCTIONS = {"ReduceSum": "sum", "ReduceMean": "mean", "ReduceMax": "amax", "ReduceMin": "amin"}
_REDUCTIONS |= {"ReduceLogSumExp": "logsumexp"}


def _numbers(given: Any) -> list[int]:
    """What is an input in one opset is an attribute in another."""
    return [] if given is None else [int(each) for each in given]


class TorchOperators:
    def __init__(self, torch: Any) -> None:
        self._torch, self._functional = torch, torch.nn.functional

    def function_for(self, node: Any) -> Any:
        """Return the function that computes a node, or None if there is none."""
        name, torch = node.op_type, self._torch
        if node.domain not in ("", "ai.onnx"):
            return None
        if name in _DIRECT:
            return lambda *operands: getattr(torch, _DIRECT[name])(*operands)
        if name in _FOLDED:
            return lambda *operands: functools.reduce(getattr(torch, _FOLDED[name]), operands)
        if name in _REDUCTIONS:
            return functools.partial(self._reduced, getattr(torch, _REDUCTIONS[name]))
        if name in ("ArgMax", "ArgMin"):
            return functools.partial(self._position, getattr(torch, name.lower()))
        return getattr(self, f"op_{snake_case(name)}", None)

    def tensor(self, given: Any) -> Any:
        is_proto = hasattr(given, "data_type")
        return self._torch.tensor(sys.modules["onnx"].numpy_helper.to_array(given) if is_proto else given)

    def _reduced(self, reduce: Any, x: Any, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        if not _numbers(axes) and noop_with_empty_axes:
            return x
        return reduce(x, _numbers(axes) or list(range(x.ndim)), keepdim=bool(keepdims)).to(x.dtype)

    def _position(self, find: Any, x: Any, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        if select_last_index:
            return x.shape[axis] - 1 - find(x.flip(axis), axis, keepdim=bool(keepdims))
        return find(x, axis, keepdim=bool(keepdims))

    def op_constant(self, value: Any = None, **plain: Any) -> Any:
        if value is not None:
            return self.tensor(value)
        (numbers,) = plain.values()
        return self._torch.tensor(numbers)

    def op_constant_of_shape(self, shape: Any, value: Any = None) -> Any:
        item = self._torch.zeros(()) if value is None else self.tensor(value).reshape(())
        return item.expand(_numbers(shape)).clone()

    def op_cast(self, x: Any, to: int) -> Any:
        return x.to(getattr(self._torch, sys.modules["onnx"].helper.tensor_dtype_to_np_dtype(to).name))

    def op_cast_like(self, x: Any, like: Any) -> Any:
        return x.to(like.dtype)

    def op_sign(self, x: Any) -> Any:
        return self._torch.where(x != x, x, x.sign())

    def op_div(self, x: Any, y: Any) -> Any:
        return self._torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc")

    def op_mod(self, x: Any, y: Any, fmod: int = 0) -> Any:
        return x.fmod(y) if fmod else x.remainder(y)

    def op_pow(self, x: Any, y: Any) -> Any:
        return x.pow(y).to(x.dtype)

    def op_clip(self, x: Any, min: Any = None, max: Any = None) -> Any:
        return x if min is None and max is None else x.clamp(min, max)

    def op_softmax(self, x: Any, axis: int = -1) -> Any:
        return x.softmax(axis)

    def op_log_softmax(self, x: Any, axis: int = -1) -> Any:
        return x.log_softmax(axis)

    def op_cum_sum(self, x: Any, axis: Any, exclusive: int = 0, reverse: int = 0) -> Any:
        if reverse:
            return self.op_cum_sum(x.flip(int(axis)), axis, exclusive).flip(int(axis))
        sums = x.cumsum(int(axis), dtype=x.dtype)
        if not exclusive:
            return sums
        # Subtracting each element from its sum would lose the others beside a large one.
        shifted = self._torch.cat([self._torch.zeros_like(x).narrow(int(axis), 0, 1), sums], int(axis))
        return shifted.narrow(int(axis), 0, x.shape[int(axis)])

    def op_gemm(self, a: Any, b: Any, c: Any = None, alpha: float = 1, beta: float = 1, **flags: int) -> Any:
        product = alpha * ((a.T if flags.get("transA") else a) @ (b.T if flags.get("transB") else b))
        return product if c is None else product + beta * c

    def _padded(self, x: Any, pads: Any, value: float = 0) -> Any:
        """ONNX lists the beginnings and then the ends; PyTorch pairs them, the last axis first."""
        pads = _numbers(pads)
        pairs = zip(pads[: len(pads) // 2], pads[len(pads) // 2 :])
        return self._functional.pad(x, [each for pair in reversed(list(pairs)) for each in pair], value=value)

    def op_pad(self, x: Any, pads: Any, value: Any = None, mode: bytes = b"constant") -> Any:
        if mode != b"constant":
            raise NotImplementedError(mode)
        padded = self._padded(x, pads)
        if value is None:
            return padded
        # PyTorch's own `value` is a float, which does not hold every int64.
        return padded.where(self._padded(self._torch.ones_like(x, dtype=self._torch.bool), pads), value.reshape(()))

    def op_conv(
        self,
        x: Any,
        w: Any,
        b: Any = None,
        pads: Any = (),
        strides: Any = 1,
        dilations: Any = 1,
        group: int = 1,
        kernel_shape: Any = (),
    ) -> Any:
        convolve = getattr(self._functional, f"conv{x.ndim - 2}d")
        return convolve(self._padded(x, pads), w, b, strides, 0, dilations, group)

    def op_conv_transpose(
        self,
        x: Any,
        w: Any,
        b: Any = None,
        pads: Any = (),
        strides: Any = 1,
        dilations: Any = 1,
        group: int = 1,
        output_padding: Any = 0,
        kernel_shape: Any = (),
    ) -> Any:
        convolve = getattr(self._functional, f"conv_transpose{x.ndim - 2}d")
        return self._padded(convolve(x, w, b, strides, 0, output_padding, group, dilations), [-each for each in pads])

    def op_max_pool(self, x: Any, kernel_shape: Any, pads: Any = (), strides: Any = 1, dilations: Any = 1) -> Any:
        pool = getattr(self._functional, f"max_pool{x.ndim - 2}d")
        return pool(self._padded(x, pads, -math.inf), kernel_shape, strides, 0, dilations)

    def op_average_pool(
        self, x: Any, kernel_shape: Any, pads: Any = (), strides: Any = 1, count_include_pad: int = 0
    ) -> Any:
        pool = getattr(self._functional, f"avg_pool{x.ndim - 2}d")
        counted = self._padded(self._torch.ones_like(x), pads, count_include_pad)
        return pool(self._padded(x, pads), kernel_shape, strides) / pool(counted, kernel_shape, strides)

    def op_global_average_pool(self, x: Any) -> Any:
        return x.mean(list(range(2, x.ndim)), keepdim=True)

    def op_batch_normalization(
        self, x: Any, scale: Any, bias: Any, mean: Any, variance: Any, epsilon: float = 1e-5, momentum: float = 0
    ) -> Any:
        return self._functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)

    def op_shape(self, x: Any, start: int = 0, end: int | None = None) -> Any:
        return self._torch.tensor(x.shape[start:end], dtype=self._torch.int64)

    def op_size(self, x: Any) -> Any:
        return self._torch.tensor(x.numel())

    def op_reshape(self, x: Any, shape: Any, allowzero: int = 0) -> Any:
        return x.reshape([size if size or allowzero else x.shape[axis] for axis, size in enumerate(_numbers(shape))])

    def op_flatten(self, x: Any, axis: int = 1) -> Any:
        return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))

    def op_squeeze(self, x: Any, axes: Any = None) -> Any:
        return x.squeeze() if axes is None else x.squeeze(_numbers(axes))

    def op_unsqueeze(self, x: Any, axes: Any) -> Any:
        for axis in sorted(each % (x.ndim + len(axes)) for each in _numbers(axes)):
            x = x.unsqueeze(axis)
        return x

    def op_transpose(self, x: Any, perm: Any = None) -> Any:
        return x.permute(perm or list(reversed(range(x.ndim))))

    def op_expand(self, x: Any, shape: Any) -> Any:
        return x.expand(self._torch.broadcast_shapes(x.shape, _numbers(shape))).clone()

    def op_tile(self, x: Any, repeats: Any) -> Any:
        return x.repeat(_numbers(repeats))

    def op_concat(self, *operands: Any, axis: int) -> Any:
        return self._torch.cat(operands, axis)

    def op_trilu(self, x: Any, k: Any = None, upper: int = 1) -> Any:
        return (x.triu if upper else x.tril)(0 if k is None else int(k))

    def op_gather(self, x: Any, indices: Any, axis: int = 0) -> Any:
        return x[(*[slice(None)] * (axis % x.ndim), indices.long())]

    def op_gather_elements(self, x: Any, indices: Any, axis: int = 0) -> Any:
        return x.gather(axis, self._torch.where(indices < 0, indices + x.shape[axis], indices).long())

    def op_slice(self, x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
        count = len(starts)
        spans = zip(_numbers(starts), _numbers(ends), _numbers(steps) or [1] * count)
        for axis, (start, end, step) in zip(_numbers(axes) or range(count), spans):
            # Going backwards from before the first element, ONNX keeps that element and Python keeps none.
            kept = list(range(x.shape[axis])[max(start, -x.shape[axis]) : end : step])
            x = x.index_select(axis, self._torch.tensor(kept, dtype=self._torch.int64))
        return x
