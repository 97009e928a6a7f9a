"""Make TVM's importers wrong on purpose. Each script of `planted.py` begins with this text."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tvm
from tvm import relax

Fault = tuple[str, Callable[[Any], Any]]  # an operator, and what a call of it becomes


def _swapped(old: str, new: str) -> Fault:
    return old, lambda call: relax.Call(tvm.ir.Op.get(f"relax.{new}"), call.args, call.attrs)


def _take_the_next(call: Any) -> Any:
    table, indices = call.args
    one = relax.const(1, str(indices.ty.dtype).removeprefix("T."))
    return relax.op.take(table, relax.op.add(indices, one), call.attrs.axis, mode="wrap")


def _slice_from_the_next(call: Any) -> Any:
    data, axes, begin, end = call.args[:4]
    first, last = ([int(getattr(each, "value", each)) + 1 for each in bound.fields] for bound in (begin, end))
    return relax.op.strided_slice(data, axes, first, last)


FAULTS: dict[str, Fault] = {
    "add becomes subtract": _swapped("add", "subtract"),
    "multiply becomes add": _swapped("multiply", "add"),
    "relu becomes abs": _swapped("nn.relu", "abs"),
    "sigmoid becomes tanh": _swapped("sigmoid", "tanh"),
    "gelu becomes silu": _swapped("nn.gelu", "nn.silu"),
    "max_pool becomes avg_pool": _swapped("nn.max_pool2d", "nn.avg_pool2d"),
    "softmax loses its axis": ("nn.softmax", lambda call: relax.op.nn.softmax(call.args[0], axis=0)),
    "leaky_relu loses its slope": ("nn.leakyrelu", lambda call: relax.op.nn.leakyrelu(call.args[0])),
    "cumsum loses its axis": ("cumsum", lambda call: relax.op.cumsum(call.args[0], axis=0)),
    "take is off by one": ("take", _take_the_next),
    "slice is off by one": ("strided_slice", _slice_from_the_next),
}


def keep_dtypes() -> None:
    """The PyTorch importer asks every product for float32, and then fails on a model of any other type.

    Without that, float16 is summed in float16, which is the hardest case for a tolerance.
    """

    def in_its_own_dtype(plain: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("out_dtype", None)
        return plain(*(each for each in args if not isinstance(each, str)), **kwargs)

    products = (
        (relax.op.linear_algebra, "matmul"),
        (relax.op, "linear"),
        (relax.op.nn, "conv1d"),
        (relax.op.nn, "conv2d"),
    )
    for home, name in products:
        setattr(home, name, functools.partial(in_its_own_dtype, getattr(home, name)))


def plant(name: str) -> None:
    """In the first call of that operator, in the next module that a BlockBuilder gives."""
    operator, spoil = FAULTS[name]
    plain = relax.BlockBuilder.get
    spoilt: list[Any] = []

    def visit_call(mutator: Any, call: Any) -> Any:
        call = mutator.visit_expr_post_order(call)
        if spoilt or getattr(call.op, "name", "") != f"relax.{operator}":
            return call
        spoilt.append(call)
        return spoil(call)

    def get(builder: Any) -> Any:
        relax.BlockBuilder.get = plain
        module = plain(builder)
        spoiler = relax.expr_functor.mutator(type("Spoiler", (relax.PyExprMutator,), {"visit_call_": visit_call}))
        module["main"] = spoiler(module).visit_expr(module["main"])
        if not spoilt:
            raise SystemExit(f"The model has no {operator}.")
        return module

    relax.BlockBuilder.get = get
