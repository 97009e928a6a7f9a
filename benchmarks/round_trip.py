"""Flatten many models, import each again, and check that TVM makes the same module or fails in the same way.

Run it with a Python that has the reducer, TVM, torch, onnx and transformers.
"""

from __future__ import annotations

import argparse
import ast
import collections
import functools
import math
import multiprocessing
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import tvm
import tvm_ffi
from onnx.backend.test.case.node import collect_testcases
from tvm.relax.frontend.onnx import from_onnx
from tvm.relax.frontend.torch import from_exported_program

from benchmarks.architectures import ARCHITECTURES, Architecture
from reducer.probe.models.literals import UnwritableError
from reducer.probe.models.onnx_graph import MOST_ELEMENTS
from reducer.probe.models.onnx_model import OnnxModel
from reducer.probe.models.torch_model import ExportedModel
from reducer.probe.wire import Wire
from strategies.core.embedded import OnnxText
from strategies.core.script import Script, source
from strategies.flatten import models
from strategies.flatten.origin import CannotFlattenError, Origin, Usage
from strategies.shared import graphs, values
from strategies.shared.record import Import

_SAME_MODULE, _SAME_FAILURE = "same module", "same failure"
_LIMIT = 600  # seconds for one model


@dataclass(frozen=True)
class Failure:
    """An import that raised. The words of its message are sorted, since TVM lists operators in any order."""

    kind: str
    place: str
    words: tuple[str, ...]


def _imported(run: Callable[[], Any]) -> Any:
    try:
        return run()
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        words = sorted(re.findall(r"[A-Za-z]+", str(error).strip().partition("\n")[0]))
        return Failure(type(error).__name__, f"{os.path.basename(frame.filename)}:{frame.lineno}", tuple(words))


def _run(origin: Origin, must_be_valid: bool) -> Any:
    """The script takes the way that a candidate takes: it is parsed, and printed again."""
    script = Script("\n".join(["import numpy as np", *origin.imports, *origin.lines]))
    if "import onnx" in origin.imports and not script.all(OnnxText):
        raise CannotFlattenError("the reducer cannot read its own ONNX text")
    variables: dict[str, Any] = {}
    *making, importing = ast.parse(source(script.tree)).body
    exec(compile(ast.Module(making, []), "flattened.py", "exec"), variables)
    if must_be_valid:  # or the reducer would reject it, whatever TVM does
        onnx.checker.check_model(variables["model"], full_check=True)
    exec(compile(ast.Module([importing], []), "flattened.py", "exec"), variables)
    return variables[origin.module]


def _without_weights(module: Any, is_weight: Callable[[Any], bool]) -> Any:
    """Flattening gives weights new contents, so both sides are compared with zeros there."""

    def visit(_self: Any, constant: Any) -> Any:
        data = constant.value if hasattr(constant, "value") else constant.data
        return tvm.relax.const(np.zeros(data.shape, str(data.dtype))) if is_weight(data) else constant

    method = "visit_generic_const_" if hasattr(tvm.relax.PyExprMutator, "visit_generic_const_") else "visit_constant_"
    mutator = tvm.relax.expr_functor.mutator(type("Eraser", (tvm.relax.PyExprMutator,), {method: visit}))()
    functions = module.functions.items()
    return tvm.IRModule(
        {name: mutator.visit_expr(each) if isinstance(each, tvm.relax.Function) else each for name, each in functions}
    )


def _verdict(
    original: Any, origin: Callable[[Usage], Origin], is_weight: Callable[[Any], bool], must_be_valid: bool = False
) -> str:
    """The reducer tries the short form and then the faithful one, so either may match."""
    for faithful in (False, True):
        again = _imported(functools.partial(_run, origin(Usage(faithful)), must_be_valid))
        if isinstance(original, Failure) or isinstance(again, Failure):
            if type(original) is type(again) and original == again:
                return _SAME_FAILURE
        elif tvm_ffi.structural_equal(*(_without_weights(each, is_weight) for each in (original, again)), True):
            return _SAME_MODULE
    sides = (each if isinstance(each, Failure) else "a module" for each in (original, again))
    return "differs: {}, then {}".format(*sides)


def _sent(graph: Any) -> Any:
    wire = Wire(graphs, values)
    return wire.loads(wire.dumps(graph))


def onnx_verdict(proto: Any) -> str:
    graph = _sent(OnnxModel(proto, {}).written())
    origin = functools.partial(models.onnx_origin, Import(function="from_onnx"), graph)
    is_valid = _imported(lambda: onnx.checker.check_model(proto, full_check=True)) is None
    original = _imported(lambda: from_onnx(proto))
    return _verdict(original, origin, lambda data: math.prod(data.shape) > MOST_ELEMENTS, is_valid)


def torch_verdict(program: Any) -> str:
    def is_weight(data: Any) -> bool:
        return math.prod(data.shape) > (1 if "float" in str(data.dtype) else 64)

    graph = _sent(ExportedModel(program, None).written())
    origin = functools.partial(models.torch_origin, Import(function="from_exported_program"), graph)
    return _verdict(_imported(lambda: from_exported_program(program)), origin, is_weight)


def _architecture_verdict(architecture: Architecture, dynamic: bool) -> str:
    return torch_verdict(architecture.export(dynamic))


def _in_child(verdict: Callable[[], str]) -> str:
    """An importer may crash its process."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        try:
            writer.send(verdict())
        except (UnwritableError, CannotFlattenError) as error:
            writer.send(f"not flattened: {error}")
        except Exception:
            writer.send(f"error: {traceback.format_exc(-2)}")

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    writer.close()
    try:
        return str(reader.recv()) if reader.poll(_LIMIT) else "timed out"
    except EOFError:
        return "crashed"
    finally:
        child.kill()
        child.join()


def _onnx_cases() -> Iterator[tuple[str, Callable[[], str]]]:
    for case in sorted(collect_testcases(None), key=lambda case: str(case.name)):
        yield case.name, functools.partial(onnx_verdict, case.model)


def _torch_cases() -> Iterator[tuple[str, Callable[[], str]]]:
    for each in ARCHITECTURES:
        yield f"{each.name}, static", functools.partial(_architecture_verdict, each, False)
        yield f"{each.name}, dynamic", functools.partial(_architecture_verdict, each, True)


_SUITES = {"onnx": (_onnx_cases, 0.98), "transformers": (_torch_cases, 1.0)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=list(_SUITES), help="run only this one")
    parser.add_argument("--match", default="", help="a regular expression for the names of the models to run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    met = True
    for suite in [options.suite] if options.suite else _SUITES:
        cases, target = _SUITES[suite]
        counts: collections.Counter[str] = collections.Counter()
        for name, verdict in cases():
            if re.search(options.match, name):
                counts[found := _in_child(verdict)] += 1
                if found != _SAME_MODULE and (found != _SAME_FAILURE or suite != "onnx"):
                    print(f"{name}: {found}", flush=True)
        same, failing, total = counts[_SAME_MODULE], counts[_SAME_FAILURE], counts.total()
        print(f"{suite}: {same + failing} of {total} ({same} {_SAME_MODULE}, {failing} {_SAME_FAILURE})", flush=True)
        met = met and same + failing >= target * total
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
