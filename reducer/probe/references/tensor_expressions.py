"""Compute tensor expressions as they are written, for a fault in how TVM makes a PrimFunc of them."""

from __future__ import annotations

import itertools
import sys
from typing import Any

from .. import protocol, state
from . import scalars
from .interpreter import OUT_OF_BOUNDS, Machine, Thunk
from .reference import widened
from .scalars import UnsupportedError
from .tir_as_written import OfPrimFunc


class TensorExpressions(OfPrimFunc):
    name = protocol.TENSOR_EXPRESSIONS
    is_deeper = True

    def _tensors(self) -> list[Any]:
        """Those that `create_prim_func` made the function from. Its attributes may have changed since."""
        made = list(state.current().tensor_expressions)
        return next((tensors for body, tensors in made if body.same_as(self.function.body)), [])

    def can_judge(self) -> bool:
        return super().can_judge() and bool(self._tensors())

    def compute(self, inputs: list[Any]) -> list[Any]:
        return _run(self._tensors(), inputs)

    def in_float64(self, inputs: list[Any]) -> list[Any]:
        return _run(self._tensors(), widened(inputs), rounds=False)


def _run(tensors: list[Any], inputs: list[Any], rounds: bool = True) -> list[Any]:
    """What each argument holds afterwards."""
    if len(tensors) != len(inputs) or not all(hasattr(type(each), "value_index") for each in tensors):
        raise UnsupportedError("other arguments than tensors")
    stages = _Stages(rounds)
    for tensor, given in zip(tensors, inputs):
        stages.bind_tensor(tensor, given)
    numpy = sys.modules["numpy"]
    return [
        numpy.array(stages.contents(tensor), given.dtype).reshape(given.shape) for tensor, given in zip(tensors, inputs)
    ]


class _Stages(Machine):
    """Each stage is computed whole when it is first needed."""

    def __init__(self, rounds: bool) -> None:
        super().__init__(rounds, is_rehearsal=False)

    def bind_tensor(self, tensor: Any, given: Any) -> None:
        self._bind_sizes(tensor.shape, given)
        if type(tensor.op).__name__ == "PlaceholderOp":
            self._memories[hash(tensor.op)] = given.ravel().tolist()

    def contents(self, tensor: Any) -> list[Any]:
        stage = tensor.op
        if hash(stage) not in self._memories:
            if type(stage).__name__ != "ComputeOp" or len(stage.body) != 1:
                raise UnsupportedError("a stage that is not one `compute`")
            value, values = self.expression(stage.body[0]), []
            convert = scalars.conversion(str(tensor.dtype).removeprefix("T."), self._rounds)
            self._over(stage.axis, lambda: values.append(convert(value())))()
            self._memories[hash(stage)] = values
        return self._memories[hash(stage)]

    def _over(self, axes: Any, body: Thunk) -> Thunk:
        keys = [hash(axis.var) for axis in axes]
        bounds = [(self.expression(axis.dom.min), self.expression(axis.dom.extent)) for axis in axes]

        def loops() -> None:
            for point in itertools.product(*(range(first(), first() + count()) for first, count in bounds)):
                self._count_store()
                self._variables.update(zip(keys, point))
                body()

        return loops

    def expression(self, node: Any) -> Thunk:
        if type(node).__name__ == "Reduce":
            return self._reduction(node)
        if type(node).__name__ == "ProducerLoad":
            return self._element(node.producer, list(node.indices))
        if scalars.intrinsic_name(node) == "tensor_load":
            return self._element(node.args[0], list(node.args)[1:])
        return super().expression(node)

    def _element(self, tensor: Any, indices: list[Any]) -> Thunk:
        contents, sizes = self.contents(tensor), [self.expression(size)() for size in tensor.shape]
        axes = list(zip(map(self.expression, indices), sizes))

        def load() -> Any:
            offset = 0
            for index, size in axes:
                if not 0 <= (at := index()) < size:
                    self._hazard(OUT_OF_BOUNDS)
                offset = offset * size + at
            return contents[offset]

        return load

    def _reduction(self, node: Any) -> Thunk:
        if len(node.source) != 1 or len(node.init):
            raise UnsupportedError("a reduction of several values")
        total, operand = hash(node.combiner.lhs[0]), hash(node.combiner.rhs[0])
        parts = (node.combiner.identity_element[0], node.combiner.result[0], node.source[0], node.condition)
        identity, combined, source, condition = map(self.expression, parts)
        variables = self._variables

        def step() -> None:
            if condition():
                variables[operand] = source()
                variables[total] = combined()

        loops = self._over(node.axis, step)

        def reduce() -> Any:
            variables[total] = identity()
            loops()
            return variables[total]

        return reduce
