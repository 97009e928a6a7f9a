"""Hold what a converter makes of a node to what the frontend says of it, and have the frontend compute a faulty one."""

from __future__ import annotations

import itertools
import sys
from typing import Any

from .. import events, protocol, state, versions
from ..models import tvmscript
from ..models.literals import as_array, leaves
from ..models.nodes import Node
from ..shared import values
from .blame import is_wrong

_numbers = itertools.count()


class Conversion:
    """The checks of one node. `symbols` holds TVM's expression for each symbolic size that the import has met."""

    def __init__(self, node: Node, symbols: dict[str, Any]) -> None:
        self._node, self._symbols = node, symbols
        self._step = state.current().running[-1].id
        self._operands = node.operands()
        self.learn_symbols(self._operands)

    def learn_symbols(self, tensors: list[tuple[Any, values.Value]]) -> None:
        for tensor, stated in tensors:
            if new := {size for size in stated.shape or () if str(size).isidentifier() and size not in self._symbols}:
                pairs = zip(stated.shape or (), versions.sizes_in(self._type(tensor)) or ())
                self._symbols.update((str(size), ours) for size, ours in pairs if size in new)

    def report(self, broken: protocol.Broken = "", finding: str = "") -> None:
        work = protocol.Work("converter", self._node.operator)
        events.emit(protocol.Checked(work, self._step, broken, finding, node=self._node.name))

    def _type(self, expression: Any) -> Any:
        """Some releases leave an expression without a type until the converter is done."""
        if not isinstance(expression, versions.relax().Expr):
            return None
        builder = versions.relax().BlockBuilder()
        builder._begin_binding_block()
        try:
            return versions.type_of(builder.normalize(expression))
        except (RuntimeError, ValueError, TypeError):  # the importer will meet the same error
            return None

    def _results(self, converted: Any) -> list[Any]:
        kind = self._type(converted)
        if isinstance(converted, (list, tuple)):
            return list(converted)
        if not hasattr(kind, "fields"):
            return [converted]
        return [converted[index] for index in range(len(kind.fields))]

    def _size(self, size: values.Size) -> Any:
        return size if isinstance(size, int) else self._node.size(size, self._symbols)

    def type_fault(self, converted: Any, may_widen: bool = False) -> tuple[protocol.Broken, str]:
        """Return how a result's type differs from the frontend's, with a sentence. Both are "" if none does.

        With `may_widen`, float32 may stand for a narrower float.
        """
        node, results, every = self._node, self._results(converted), self._node.stated()
        found: list[tuple[protocol.Broken, str, str]] = []
        if self._type(converted) is not None and any(each.is_tensor for each in every[len(results) :]):
            found.append(("type", f"only {len(results)} of the results", str(len(every))))
        for result, stated in zip(results, every):
            kind = self._type(result)
            if not stated.is_tensor or not type(kind).__name__.startswith("Tensor"):
                continue
            is_widened = versions.dtype_name(kind.dtype) == "float32" and stated.dtype in ("float16", "bfloat16")
            if versions.dtype_name(kind.dtype) != stated.dtype and not (may_widen and is_widened):
                found.append(("type", versions.dtype_name(kind.dtype), stated.dtype))
            elif pair := self._differ(kind, stated):
                found.append(("shape", *pair))
        if not found:
            return "", ""
        broken, ours, theirs = found[0]
        return broken, f"The importer gives {ours} for `{node.operator}`, where {node.frontend} gives {theirs}."

    def _differ(self, kind: Any, stated: values.Value) -> tuple[str, str] | None:
        """What the frontend does not know does not differ. What only TVM does not know does."""
        ours, theirs = versions.sizes_in(kind), list(map(self._size, stated.shape or ()))
        said = f"the shape [{', '.join(map(str, stated.shape or ()))}]"
        if ours is None:
            is_known = all(size is not None for size in theirs)
            return ("an unknown shape", said) if is_known else None
        known = [pair for pair in zip(ours, theirs) if pair[1] is not None]
        if len(ours) == len(theirs) and all(versions.are_equal_sizes(*pair) for pair in known):
            return None
        return f"the shape [{', '.join(map(str, tvmscript.value_of(kind).shape or ()))}]", said

    @property
    def can_be_replaced(self) -> bool:
        has_a_type = any(each.is_tensor for each in self._node.stated())
        return has_a_type and self._has_plain_operands

    @property
    def _has_plain_operands(self) -> bool:
        operands = [operand for operand, _ in self._operands]
        return not any(isinstance(each, (list, tuple)) or hasattr(self._type(each), "fields") for each in operands)

    def replaced(self) -> Any:
        """Return the node's results as the frontend computes them, with the types that it states."""
        results = []
        for index, stated in enumerate(self._node.stated()):
            results.append(self._computed(index, stated) if stated.is_tensor else versions.relax().const(0))
        return results[0] if self._node.has_one_result else versions.relax().Tuple(results)

    def _computed(self, index: int, stated: values.Value) -> Any:
        builder, operands = self._node.builder, [operand for operand, _ in self._operands]
        constants = [versions.constant_array(each) for each in operands]
        if all(each is not None for each in constants):  # later converters may need a constant
            return versions.relax().const(self._node.compute(list(map(as_array, constants)))[index], stated.dtype)

        def compute(given: list[Any]) -> Any:
            return self._node.compute(given)[index].astype(stated.dtype)

        shape = []
        for size in stated.shape or ():
            known = self._size(size)
            shape.append(versions.tir().Var(f"size{next(_numbers)}", "int64") if known is None else known)
            if isinstance(size, str) and size.isidentifier():
                self._symbols[size] = shape[-1]
        call = self._call(compute, operands, versions.tensor_type(None, stated.dtype, len(shape)))
        return builder.match_cast(call, versions.tensor_type(shape, stated.dtype))

    def compared(self, converted: Any) -> Any:
        """Return the node's results, each of which is compared with the frontend's when it is computed."""
        if not self._has_plain_operands or not isinstance(converted, versions.relax().Expr):
            return converted
        results, stated = self._results(converted), self._node.stated()
        for index, result in enumerate(results[: len(stated)]):
            is_tensor = type(self._type(result)).__name__.startswith("Tensor")
            if is_tensor and (stated[index].is_tensor or self._node.has_one_result):
                results[index] = self._compared(index, result)
        return versions.relax().Tuple(results) if hasattr(self._type(converted), "fields") else results[0]

    def _compared(self, index: int, result: Any) -> Any:
        def corrected(given: list[Any]) -> Any:
            *operands, ours = given
            try:
                theirs = self._node.compute(operands)[index]
            except Exception:  # the frontend lacks a kernel for this, or refuses operands that are already wrong
                return ours
            is_no_tensor = theirs.dtype.kind == "O"  # as for an assertion, whose converter hands on its operand
            if is_no_tensor or not is_wrong(ours, theirs.astype(ours.dtype)):
                return ours
            node = self._node
            self.report("values", f"Given the same operands, TVM and {node.frontend} differ in `{node.operator}`.")
            return theirs.astype(ours.dtype) if theirs.shape == ours.shape else ours

        operands = [*(operand for operand, _ in self._operands), result]
        if versions.constant_array(result) is None:
            return self._node.builder.emit(self._call(corrected, operands, self._type(result)))
        constants = [versions.constant_array(each) for each in operands]
        if any(each is None for each in constants):
            return result
        return versions.relax().const(corrected(list(map(as_array, constants))), str(constants[-1].dtype))

    def _call(self, function: Any, operands: list[Any], kind: Any) -> Any:
        """Return a call of a function that takes the plain value of each operand, and returns an array."""
        expressions = [_as_expression(each) for each in operands]

        def run(*arguments: Any) -> Any:
            passed = iter(arguments)
            given = [each if made is None else _plain(next(passed)) for each, made in zip(operands, expressions)]
            array = sys.modules["numpy"].array(function(given), order="C")
            devices = [each.device for each in arguments if hasattr(each, "device")]
            return versions.resolve(versions.tensor_function())(array, *devices[:1])

        arguments = [each for each in expressions if each is not None]
        return versions.python_call(f"tvm_reduce.node{next(_numbers)}", run, arguments, kind)


def _as_expression(operand: Any) -> Any:
    """Return None for a plain value of Python's."""
    return versions.as_expression(operand) if type(operand).__module__.startswith("tvm.") else None


def _plain(value: Any) -> Any:
    return as_array(value) if hasattr(value, "numpy") else leaves(value)[0]
