"""Scripts that import, compile, run and check an input which is only a model or a module."""

from __future__ import annotations

import ast
import json
import re
import zipfile
from pathlib import Path

from reducer.errors import BadInputError
from strategies.core.syntax import (
    argument,
    callee,
    elements,
    find,
    has_decorator,
    integer,
    is_ir_function,
    is_relax_function,
    string,
)

MODEL_SUFFIXES = (".onnx", ".pt2")
UNREADABLE = "unreadable model: "  # begins the line that a driver prints about a corrupt file

_LOAD = """
try:
    {load}
except Exception as error:
    sys.exit({mark!r} + " ".join(f"{{type(error).__name__}}: {{error}}".split())[:300])
"""

_ONNX = """
import os
import sys

import numpy as np
import onnx
import tvm
from onnx.reference import ReferenceEvaluator
from tvm.relax.frontend.onnx import from_onnx
{load}
generator = np.random.default_rng(0)
constants = {{tensor.name for tensor in model.graph.initializer}}
feeds = {{}}
for info in model.graph.input:
    if info.name not in constants:
        shape = [dim.dim_value if dim.HasField("dim_value") else 2 for dim in info.type.tensor_type.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
        feeds[info.name] = np.asarray(generator.uniform(0.1, 1, shape) if dtype.kind == "f" else np.ones(shape), dtype)
args = list(feeds.values())
mod = from_onnx(model)


def reference():
    return ReferenceEvaluator(model).run(None, feeds)
"""

_TORCH = """
import os
import sys

import numpy as np
import torch
import tvm
from tvm.relax.frontend.torch import from_exported_program

os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
{load}
positional, named = program.example_inputs
leaves = torch.utils._pytree.tree_leaves((positional, named))
args = [leaf.detach().numpy().copy() for leaf in leaves if torch.is_tensor(leaf)]
mod = from_exported_program(program)


def reference():
    return [leaf.detach().numpy() for leaf in torch.utils._pytree.tree_leaves(program.module()(*positional, **named))]
"""

_COMPILE = """
target = tvm.target.Target({target})
executable = tvm.compile(mod, target)
device = tvm.cpu() if "cpu" in target.keys else tvm.device(target.kind.name)
to_tvm = tvm.runtime.tensor if hasattr(tvm.runtime, "tensor") else tvm.nd.array
"""

_RUN = """
if device.exist and target.kind.name != "c" and "mtriple" not in {target!r}:
    results = {function}(*[to_tvm(array, device) for array in args])
"""

_COMPARE = """
    try:
        expected = reference()
    except Exception:
        expected = []
    for actual, wanted in zip([results] if hasattr(results, "numpy") else results, expected):
        if hasattr(actual, "numpy") and np.isfinite(wanted).all():
            slack = 10 if wanted.dtype == "float16" else 1
            np.testing.assert_allclose(actual.numpy(), wanted, rtol=1e-3 * slack, atol=1e-3 * slack)
"""
_DIALECTS = {
    "I": "from tvm.script import ir as I",
    "R": "from tvm.script import relax as R",
    "T": "try:\n    from tvm.script import tirx as T\nexcept ImportError:\n    from tvm.script import tir as T",
    "TypeVar": "from typing import TypeVar",
}


def _compile_and_run(target: str, function: str | None) -> str:
    try:
        written = repr(json.loads(target) if target.lstrip().startswith("{") else target)
    except ValueError as error:
        raise BadInputError(f"--target {target}: not valid JSON: {error}.") from error
    return _COMPILE.format(target=written) + (_RUN.format(target=target, function=function) if function else "")


def for_model(path: Path, target: str) -> str:
    if not path.stat().st_size:
        raise BadInputError(f"{path}: the file is empty.")
    where = f"os.path.realpath(os.path.join(os.path.dirname(__file__), {path.name!r}))"
    if path.suffix.lower() == ".onnx":
        template, load = _ONNX, f"model = onnx.load({where})\n    onnx.checker.check_model(model)"
    else:
        _refuse_pickled_objects(path)
        template, load = _TORCH, f"program = torch.export.load({where})"
    head = template.format(load=_LOAD.format(load=load, mark=UNREADABLE))
    return head + _compile_and_run(target, 'tvm.relax.VirtualMachine(executable, device)["main"]') + _COMPARE


def _refuse_pickled_objects(path: Path) -> None:
    """The driver makes torch load tensors safely, but torch unpickles these entries whatever it is told."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile as error:
        raise BadInputError(f"{path}: not a valid model: it is no zip archive, or is cut short.") from error
    if pickled := next((name for name in names if re.search(r"(^|/)(opaque|custom)_obj_", name)), None):
        raise BadInputError(
            f"{path} holds a pickled object ({pickled}), and loading one runs code. "
            "If you trust the file, load it in a script and reduce that."
        )


def for_module(text: str, target: str) -> str | None:
    """None unless the text defines a TVMScript module or function and does nothing else."""
    tree = ast.parse(text)
    defined = [each for each in tree.body if has_decorator(each, "ir_module") or is_ir_function(each)]
    if not defined or not all(each in defined or _is_preamble(each) for each in tree.body):
        return None
    last = defined[-1]
    assert isinstance(last, ast.ClassDef | ast.FunctionDef)
    imported = {alias.asname or alias.name for alias in find(tree, ast.alias)}
    missing = [line for name, line in _DIALECTS.items() if name not in imported and re.search(rf"\b{name}\b", text)]
    body = re.sub(r"(?m)^from __future__.*$", "", text)
    lines = ["from __future__ import annotations", "import numpy as np", "import tvm", *missing, body]
    lines.append(
        f"mod = {last.name}" if isinstance(last, ast.ClassDef) else f"mod = tvm.IRModule.from_expr({last.name})"
    )
    functions = find(last, ast.FunctionDef)
    entry = next((each for each in functions if each.name == "main"), functions[-1]) if functions else None
    arguments = [_ones(each.annotation) for each in entry.args.args] if entry else [None]
    function = None
    if entry and all(arguments):
        lines.append(f"args = [{', '.join(filter(None, arguments))}]")
        holder = "tvm.relax.VirtualMachine(executable, device)" if is_relax_function(entry) else "executable"
        function = f"{holder}[{entry.name!r}]"
    return "\n".join(lines) + _compile_and_run(target, function)


def _is_preamble(statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    return isinstance(statement, ast.Import | ast.ImportFrom) or callee(value) == "TypeVar" or string(value) is not None


def _ones(kind: ast.expr | None) -> str | None:
    if not isinstance(kind, ast.Call) or callee(kind) not in ("Tensor", "Buffer"):
        return None
    shape, dtype = argument(kind, 0, "shape"), string(argument(kind, 1, "dtype")) or "float32"
    sizes = (
        [each.args[0] if isinstance(each, ast.Call) and each.args else each for each in elements(shape)]
        if shape
        else []
    )
    if shape is None or not all(
        integer(each) is not None or (string(each) or getattr(each, "id", "")).isidentifier() for each in sizes
    ):
        return None
    return f"np.ones({[2 if integer(each) is None else integer(each) for each in sizes]}, {dtype!r})"
