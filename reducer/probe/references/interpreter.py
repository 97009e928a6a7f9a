"""Interpret a PrimFunc as it is written, with no pass and no code generator.

This gives a reference for kernels, and finds what would make any result meaningless: an access out of bounds, a read
of memory that nothing wrote, a zero divisor, an overflow. The tree is first turned into closures, since each step
through it is a call into TVM.
"""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable
from typing import Any

from .. import protocol, versions
from ..protocol import Hazard
from . import scalars
from .scalars import UnsupportedError

__all__ = ["OUT_OF_BOUNDS", "HazardError", "Machine", "Thunk", "UnsupportedError", "check", "rehearse", "run"]
OUT_OF_BOUNDS, UNINITIALISED = "a read out of bounds", "an uninitialised read"
STRAY_INDEX, UNWRITTEN, ZERO_EXTENT = (
    "an index out of range in its data",
    "a result that nothing writes",
    "a zero extent",
)
DECIDED_BY_DATA = (STRAY_INDEX, scalars.ZERO_DIVISOR, scalars.OVERFLOW, scalars.WIDE_SHIFT, scalars.UNFIT_CAST)
_MOST_CHECKED = 40_000  # stores of one kernel among many
_MOST_STORES, _MOST_REHEARSED = 400_000, 3_000  # about three seconds, and 30 ms
_REHEARSED_SIZE = 3  # of each symbolic dimension
_REDUCTION = 2  # IterVar.CommReduce
Thunk = Callable[[], Any]


class HazardError(Exception):
    """The function itself is at fault."""


class _JumpError(Exception):
    """Carries `break` or `continue` up to its loop."""


def run(function: Any, inputs: list[Any], rounds: bool = True) -> list[Any]:
    """What each argument holds afterwards. Without `rounds`, floating-point values stay float64 throughout."""
    machine = Machine(rounds, is_rehearsal=False)
    if len(inputs) != len(function.params):
        raise UnsupportedError("other arguments than the function has parameters")
    memories = [machine.bind(function, *pair) for pair in zip(function.params, inputs)]
    body = machine.statement(function.body)
    if machine.work > _MOST_STORES:
        raise UnsupportedError("so many iterations")
    with contextlib.suppress(_JumpError):
        body()
    numpy = sys.modules["numpy"]
    return [
        given if memory is None else numpy.array(memory).astype(given.dtype).reshape(given.shape)
        for given, memory in zip(inputs, memories)
    ]


def check(function: Any, operands: list[Any], results: list[Any]) -> None:
    """Raises HazardError where a kernel of a Relax function does not define its results, which start uninitialised."""
    machine = Machine(rounds=True, is_rehearsal=False)
    if len(operands) + len(results) != len(function.params):
        raise UnsupportedError("other arguments than the function has parameters")
    memories = [machine.bind(function, *pair) or [] for pair in zip(function.params, [*operands, *results])]
    for memory in memories[len(operands) :]:
        memory[:] = [None] * len(memory)
    body = machine.statement(function.body)
    if machine.work > _MOST_CHECKED:
        raise UnsupportedError("so many iterations")
    with contextlib.suppress(_JumpError):
        body()
    if any(None in memory for memory in memories):
        raise HazardError(UNWRITTEN)


def rehearse(function: Any) -> set[Hazard]:
    """Return the hazards that show in the first steps of a run on ones."""
    machine = Machine(rounds=False, is_rehearsal=True)
    with contextlib.suppress(UnsupportedError, _JumpError):
        for parameter in getattr(function, "params", ()):
            if (buffer := versions.parameter_buffer(function, parameter)) is not None:
                machine.hazards |= {Hazard(ZERO_EXTENT) for size in buffer.shape if getattr(size, "value", 1) == 0}
        machine.statement(function.body)()
        if any(highest != last for highest, last in machine.axes.values()):
            machine.hazards.add(Hazard(protocol.UNFIT_BLOCK))
    return machine.hazards


class Machine:
    """In a rehearsal there are no inputs: every load gives 1, and hazards are collected and not raised."""

    def __init__(self, rounds: bool, is_rehearsal: bool) -> None:
        self._rounds, self._is_rehearsal = rounds, is_rehearsal
        self._variables: dict[int, Any] = {}
        self._memories: dict[int, list[Any]] = {}
        self._iterations, self._stores = 1, 0
        self._loads, self._is_guarded = 0, False  # real inputs may never take a branch that depends on a load
        self.work = 0
        self.hazards: set[Hazard] = set()
        self.axes: dict[int, tuple[int, int]] = {}  # of blocks: the highest value that each took, and should take

    def _hazard(self, name: str) -> None:
        if not self._is_rehearsal:
            raise HazardError(name)
        self.hazards.add(Hazard(name, only_for_some_inputs=self._is_guarded))

    def bind(self, function: Any, parameter: Any, given: Any) -> list[Any] | None:
        buffer = versions.parameter_buffer(function, parameter)
        if buffer is None:
            self._variables[hash(parameter)] = given
            return None
        self._bind_sizes(buffer.shape, given)
        values = given.astype("float64") if "float" in str(given.dtype) else given
        self._memories[hash(buffer)] = values.ravel().tolist()
        return self._memories[hash(buffer)]

    def _bind_sizes(self, shape: Any, given: Any) -> None:
        for symbol, size in zip(shape, given.shape):
            if type(symbol).__name__.endswith("Var"):
                self._variables[hash(symbol)] = size

    def statement(self, node: Any) -> Thunk:
        kind = type(node).__name__.replace("SBlock", "Block")
        method = getattr(self, f"_{scalars.snake_case(kind)}", None)
        if method is None:
            raise UnsupportedError(kind)
        thunk: Thunk = method(node)
        return thunk

    def _then(self, node: Any, first: Thunk) -> Thunk:
        """A declaration holds its body in some releases, and is followed by it in others."""
        return _sequence([first, self.statement(node.body)]) if hasattr(type(node), "body") else first

    def _seq_stmt(self, node: Any) -> Thunk:
        return _sequence([self.statement(each) for each in node.seq])

    def _let_stmt(self, node: Any) -> Thunk:
        return self._then(node, self._assignment(node.var, self.expression(node.value)))

    _bind = _let_stmt

    def _assignment(self, variable: Any, value: Thunk) -> Thunk:
        key, variables = hash(variable), self._variables
        return lambda: variables.__setitem__(key, value())

    def _allocation(self, buffer: Any) -> Thunk:
        key, sizes = hash(buffer), [self.expression(each) for each in buffer.shape]
        if self._is_rehearsal:
            return lambda: None
        return lambda: self._memories.__setitem__(key, [None] * math.prod(size() for size in sizes))

    def _alloc_buffer(self, node: Any) -> Thunk:
        return self._then(node, self._allocation(node.buffer))

    def _decl_buffer(self, node: Any) -> Thunk:
        if not self._is_rehearsal:
            raise UnsupportedError("a view of another buffer")
        return self._then(node, lambda: None)

    _allocate = _assert_stmt = _decl_buffer

    def _attr_stmt(self, node: Any) -> Thunk:
        if str(node.attr_key) in ("thread_extent", "virtual_thread"):
            return self._loop(node.node.var, lambda: 0, node.value, node.body)
        return self.statement(node.body)

    def _for(self, node: Any) -> Thunk:
        if getattr(node, "step", None) is not None:
            raise UnsupportedError("a loop with a step")
        if getattr(node.extent, "value", 1) == 0:
            self.hazards.add(Hazard(ZERO_EXTENT))
        return self._loop(node.loop_var, self.expression(node.min), node.extent, node.body)

    def _loop(self, variable: Any, start: Thunk, extent: Any, statement: Any) -> Thunk:
        key, variables, count, outer = hash(variable), self._variables, self.expression(extent), self._iterations
        with contextlib.suppress(UnsupportedError):  # it depends on an outer loop
            self._iterations *= max(count(), 1)
        body, self._iterations = self.statement(statement), outer

        def loop() -> None:
            first = start()
            indices = range(first, first + count())
            for variables[key] in (*indices[:2], *indices[2:][-1:]) if self._is_rehearsal else indices:
                if _is_ended_by(body):
                    break

        return loop

    def _while(self, node: Any) -> Thunk:
        condition, body = self.expression(node.condition), self.statement(node.body)

        def loop() -> None:
            while condition() and not _is_ended_by(body) and not self._is_rehearsal:
                self._count_store()

        return loop

    def _break(self, _node: Any) -> Thunk:
        return lambda: _jump("break")

    def _continue(self, _node: Any) -> Thunk:
        return lambda: _jump("continue")

    def _evaluate(self, node: Any) -> Thunk:
        name = scalars.intrinsic_name(node.value)
        return (lambda: _jump(name.removesuffix("_loop"))) if name.endswith("_loop") else self.expression(node.value)

    def _if_then_else(self, node: Any) -> Thunk:
        condition, then = self.expression(node.condition), self.statement(node.then_case)
        otherwise = (lambda: None) if node.else_case is None else self.statement(node.else_case)

        def choose() -> None:
            loads, was_guarded = self._loads, self._is_guarded
            branch = then if condition() else otherwise
            self._is_guarded = was_guarded or self._loads > loads
            try:
                branch()
            finally:
                self._is_guarded = was_guarded

        return choose

    def _block_realize(self, node: Any) -> Thunk:
        block, predicate = node.block, self.expression(node.predicate)
        if len(block.match_buffers) and not self._is_rehearsal:
            raise UnsupportedError("a view of another buffer")
        parts = [self._assignment(a.var, self.expression(v)) for a, v in zip(block.iter_vars, node.iter_values)]
        parts += [self._allocation(each) for each in block.alloc_buffers]
        if self._is_rehearsal and getattr(node.predicate, "value", False):
            parts += map(self._axis_tracker, block.iter_vars)
        if block.init is not None:
            reducing = [axis for axis in block.iter_vars if axis.iter_type == _REDUCTION]
            axes = [(self.expression(axis.var), self.expression(axis.dom.min)) for axis in reducing]
            init = self.statement(block.init)
            parts.append(lambda: all(index() == first() for index, first in axes) and init())
        body = _sequence([*parts, self.statement(block.body)])
        return lambda: predicate() and body()

    def _axis_tracker(self, axis: Any) -> Thunk:
        key, first, count = hash(axis.var), self.expression(axis.dom.min), self.expression(axis.dom.extent)

        def track() -> None:
            highest, _ = self.axes.get(key, (0, 0))
            self.axes[key] = (max(highest, self._variables[key]), first() + count() - 1)

        return track

    def _count_store(self) -> None:
        self._stores += 1
        if self._stores > (_MOST_REHEARSED if self._is_rehearsal else 2 * _MOST_STORES):
            raise UnsupportedError("so many iterations")

    def _address(self, access: Any, doing: str) -> tuple[int, Thunk]:
        buffer = versions.buffer_of(access)
        axes = [(self.expression(i), self.expression(size)) for i, size in zip(access.indices, buffer.shape)]

        def offset() -> int:
            total = 0
            for index, size in axes:
                loads = self._loads
                at, extent = index(), size()
                if not 0 <= at < extent:
                    self._hazard(STRAY_INDEX if self._loads > loads else f"a {doing} out of bounds")
                total = total * extent + at
            return total

        return hash(buffer), offset

    def _buffer_store(self, node: Any) -> Thunk:
        (key, offset), value = self._address(node, "write"), self.expression(node.value)
        convert = scalars.conversion(versions.dtype_of(versions.buffer_of(node)), self._rounds)
        self.work += self._iterations

        def store() -> None:
            self._count_store()
            result, at = value(), offset()
            if not self._is_rehearsal:
                self._memories[key][at] = convert(result)

        return store

    _tensor_store = _buffer_store

    def _load(self, node: Any) -> Thunk:
        key, offset = self._address(node, "read")

        def load() -> Any:
            at = offset()
            self._loads += 1
            if self._is_rehearsal:
                return 1
            value = self._memories[key][at]
            if value is None:
                self._hazard(UNINITIALISED)
            return value

        return load

    def _variable(self, key: int) -> Any:
        if key not in self._variables and not self._is_rehearsal:
            raise UnsupportedError("a variable that no argument defines")
        return self._variables.get(key, _REHEARSED_SIZE)

    def expression(self, node: Any) -> Thunk:
        kind = type(node).__name__
        if kind.endswith("Imm") or isinstance(node, (int, float, str)):
            value = getattr(node, "value", node)
            if kind == "FloatImm" and not self._is_rehearsal:  # it holds a float64, whatever its dtype
                value = scalars.conversion(versions.dtype_of(node), self._rounds)(value)
            return lambda: value
        if kind.endswith("Var"):
            key = hash(node)
            return lambda: self._variable(key)
        if kind.endswith("Load"):
            return self._load(node)
        if kind == "Let":
            define, body = self._assignment(node.var, self.expression(node.value)), self.expression(node.body)
            return lambda: define() or body()
        name = scalars.intrinsic_name(node) or kind
        operands = [self.expression(each) for each in scalars.operands(node)]
        if name == "if_then_else":
            return lambda: operands[1]() if operands[0]() else operands[2]()
        if name in scalars.LOGICAL:  # unlike that, these compute every operand
            choose = scalars.LOGICAL[name]
            return lambda: choose(*[each() for each in operands])
        return self._operation(name, node, operands)

    def _operation(self, name: str, node: Any, operands: list[Thunk]) -> Thunk:
        try:
            compute = scalars.operation(name, versions.dtype_of(node), self._rounds)
        except (UnsupportedError, AttributeError) as error:  # a call that returns nothing has no dtype
            if self._is_rehearsal:
                return lambda: 0
            raise UnsupportedError(name) from error

        def operate() -> Any:
            try:
                return compute(*[each() for each in operands])
            except ZeroDivisionError:
                self._hazard(scalars.ZERO_DIVISOR)
            except scalars.UndefinedError as undefined:
                self._hazard(str(undefined))
            return 0

        return operate


def _sequence(parts: list[Thunk]) -> Thunk:
    def each_in_turn() -> None:
        for part in parts:
            part()

    return each_in_turn


def _jump(kind: str) -> None:
    raise _JumpError(kind)


def _is_ended_by(body: Thunk) -> bool:
    try:
        body()
    except _JumpError as jump:
        return jump.args == ("break",)
    return False
