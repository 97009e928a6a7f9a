"""Convert, build and run one node alone, in a copy of this process that may crash."""

from __future__ import annotations

import contextlib
import itertools
import json
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

from .. import arrays, events, versions
from ..audits.blame import is_wrong
from ..audits.conversions import Conversion
from ..models.literals import as_array, leaves
from .walk import Site, Walk

_LIMIT = 120  # seconds
_ENOUGH = 1.0  # seconds of running, after which no further set of inputs is tried
_LONGEST_MESSAGE = 160


@dataclass(frozen=True)
class Flaw:
    """What goes wrong in a trial. Nodes of one operator with the same `kind` count as one fault."""

    kind: str
    sentence: str
    inputs: int = 0  # the set that shows it


@dataclass
class Trial:
    walk: Walk
    site: Site
    conversion: Conversion
    sizes: dict[Any, list[int]]  # the value of each of TVM's symbolic sizes, for each set of inputs

    def flaw(self, means: str) -> Flaw | None:
        """The copy writes down what a crash would mean before each step, so its last line is the answer."""
        with tempfile.TemporaryFile("w+", buffering=1) as log:

            def note(flaw: Flaw | None) -> None:
                print(json.dumps(flaw and astuple(flaw)), file=log)

            events.in_fork("trying a node alone", lambda: note(self._run(means, note)), may_crash=True)
            log.seek(0)
            fields = json.loads(log.readlines()[-1])
        return fields and Flaw(*fields)

    def _run(self, means: str, note: Callable[[Flaw], None]) -> Flaw | None:
        signal.alarm(_LIMIT)
        name, frontend = f"`{self.site.node.operator}`", self.site.node.frontend
        doing, index = "converts", 0
        try:
            note(Flaw(doing, f"TVM crashes when it converts {name}."))
            module, compared, flaw = self._module(means)
            if flaw or not compared:
                return flaw
            doing = "builds"
            note(Flaw(doing, f"TVM crashes when it builds {name}."))
            tvm = versions.tvm()
            function = versions.relax().VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
            doing, started = "runs", time.monotonic()
            for index in range(len(self.walk.values)):
                note(Flaw(doing, f"TVM's code for {name} crashes.", index))
                if not self._is_right(function(*self._arguments(index)), compared, index):
                    return Flaw("values", f"Given the same operands, TVM and {frontend} differ in {name}.", index)
                if time.monotonic() - started > _ENOUGH:
                    break
        except Exception as error:  # a converter may raise anything
            said = " ".join(f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}".split())
            sentence = f"TVM fails when it {doing} {name}: {said[:_LONGEST_MESSAGE]}"
            return Flaw(f"{doing} {type(error).__name__}", sentence, index)
        return None

    def _module(self, means: str) -> tuple[Any, list[int], Flaw | None]:
        """Return a module of the node, which results it returns, and any fault in their types."""
        relax, site = versions.relax(), self.site
        builder = relax.BlockBuilder()
        parameters: list[Any] = []
        operands = {name: _stand_in(value, parameters) for name, value in site.operands.items()}
        parameters.append(relax.Var("sizes", versions.shape_type(list(self.sizes))))
        compared = [index for index, each in enumerate(self.walk.expected(site, 0)) if each is not None]
        is_dataflow = site.node.builder.current_block_is_dataflow()
        with builder.function("main", parameters, pure=is_dataflow):
            with builder.dataflow() if is_dataflow else contextlib.nullcontext():
                converted = self.walk.converted(site, means, builder, operands)
                results = results_in(converted, site)
                flaw = None if means in self.walk.OUTSIDE else self._type_flaw(converted, results, builder)
                fields = [] if flaw else [versions.as_expression(results[each]) for each in compared]
                returned = relax.Tuple(
                    [*fields, relax.op.ones((1,), "bool")]
                )  # 0.21 cannot load a build with no kernel
                returned = builder.emit_output(returned) if is_dataflow else returned
            builder.emit_func_output(returned)
        return builder.get(), compared, flaw

    def _type_flaw(self, converted: Any, results: list[Any], builder: Any) -> Flaw | None:
        node = self.site.node
        # Within a model more precision does no harm, and to round it away may fail the script's own check.
        broken, finding = self.conversion.type_fault(converted, may_widen=not self.site.is_output)
        if broken and not any("complex" in each.dtype for each in node.stated()):
            return Flaw(broken, finding)
        for result in results if self.site.is_used else ():
            kind = isinstance(result, versions.relax().Expr) and versions.type_of(builder.normalize(result))
            if type(kind).__name__.startswith("Tensor") and versions.sizes_in(kind) is None:
                return Flaw("shape", f"The importer gives an unknown shape for `{node.operator}`.")
        return None

    def _arguments(self, index: int) -> list[Any]:
        arguments: list[Any] = []
        for name, operand in self.site.operands.items():
            _add_arguments(operand, self.walk.as_array(self.walk.values[index].get(name)), arguments)
        return [*arguments, versions.tvm().runtime.ShapeTuple([each[index] for each in self.sizes.values()])]

    def _is_right(self, returned: Any, compared: list[int], index: int) -> bool:
        expected = self.walk.expected(self.site, index)
        for result, position in zip(returned, compared):
            if expected[position] is None:
                continue
            pairs = itertools.zip_longest(leaves(result), leaves(expected[position]))
            if any(_differs(ours, theirs, is_given=not index) for ours, theirs in pairs):
                return not self.walk.is_repeatable(self.site)
        return True


def results_in(converted: Any, site: Site) -> list[Any]:
    """A converter may give its first result alone, where it takes the others for unused."""
    if site.node.has_one_result:
        return [converted]
    kind: Any = isinstance(converted, versions.relax().Expr) and versions.type_of(converted)
    if isinstance(converted, (list, tuple, versions.relax().Tuple)):
        return list(converted)
    if hasattr(kind, "fields"):
        return [converted[index] for index in range(len(kind.fields))]
    return [converted]


def is_computed(value: Any) -> bool:
    """Return whether an operand is known only when the model runs, unlike a constant or an expression of sizes."""
    if isinstance(value, (list, tuple)):
        return any(map(is_computed, value))
    if not isinstance(value, versions.relax().Expr) or versions.constant_array(value) is not None:
        return False
    kind = type(versions.type_of(value)).__name__
    return kind.startswith(("Tensor", "Tuple", "Shape")) and type(value).__name__ != "ShapeExpr"


def _stand_in(operand: Any, parameters: list[Any]) -> Any:
    """Return an operand with a new parameter for each part of it that is computed."""
    relax = versions.relax()
    if isinstance(operand, (list, tuple, relax.Tuple)):
        parts = [_stand_in(each, parameters) for each in operand]
        return relax.Tuple(parts) if isinstance(operand, relax.Tuple) else parts
    if not is_computed(operand):
        return operand
    name = versions.name_of(operand) if isinstance(operand, relax.Var) else f"operand{len(parameters)}"
    parameters.append(relax.Var(name, versions.type_of(operand)))
    return parameters[-1]


def _add_arguments(operand: Any, value: Any, arguments: list[Any]) -> None:
    if isinstance(operand, (list, tuple, versions.relax().Tuple)):
        for part, array in zip(operand, value):
            _add_arguments(part, array, arguments)
    elif is_computed(operand):
        arguments.append(_argument(versions.type_of(operand), value))


def _argument(kind: Any, value: Any) -> Any:
    if hasattr(kind, "fields"):
        return list(map(_argument, kind.fields, value))
    if isinstance(value, list):  # a converter has given only the first of its results
        value = value[0]
    if type(kind).__name__.startswith("Shape"):
        return versions.tvm().runtime.ShapeTuple(value.ravel().tolist())
    array = sys.modules["numpy"].array(value, versions.dtype_name(kind.dtype), order="C")
    return versions.resolve(versions.tensor_function())(array)


def _differs(ours: Any, theirs: Any, is_given: bool) -> bool:
    """On inputs other than the script's, any value will do where the frontend overflows or leaves a domain."""
    if ours is None or theirs is None:
        return True
    numpy, is_tensor = sys.modules["numpy"], hasattr(ours, "numpy")
    ours = as_array(ours)
    if not is_tensor and ours.size == theirs.size:  # a shape or a number stands for a tensor
        ours = ours.reshape(theirs.shape)
    elif ours.shape != theirs.shape:
        return True
    are_floats = arrays.is_floating(ours) and arrays.is_floating(theirs)  # their widths have been checked by type
    if is_tensor and theirs.ndim and ours.dtype != theirs.dtype and not are_floats:
        return True
    if not is_given and arrays.is_floating(theirs):
        ours = numpy.where(numpy.isfinite(arrays.wide(theirs)), arrays.wide(ours), arrays.wide(theirs))
    return is_wrong(ours, theirs) if arrays.is_floating(theirs) else not arrays.is_same(ours, theirs)
