"""The driver for a script that only defines a TVMScript module or function."""

from __future__ import annotations

import ast
import re

from reducer.inputs import drivers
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

_DIALECTS = {
    "I": "from tvm.script import ir as I",
    "R": "from tvm.script import relax as R",
    "T": "try:\n    from tvm.script import tirx as T\nexcept ImportError:\n    from tvm.script import tir as T",
    "TypeVar": "from typing import TypeVar",
}
_NEEDS_POSITIVE = re.compile(r"\b(log\w*|r?sqrt|pow|power|batch_norm)\(")
_TAKES_INDICES = re.compile(r"\b(take|gather\w*|scatter\w*|index_\w+|nll_loss)\(")
_SYMBOLIC_SIZE = 2


def with_driver(text: str, target: str) -> str:
    """The text as it is, unless it defines TVMScript and does nothing else."""
    tree = ast.parse(text)
    defined = [each for each in tree.body if has_decorator(each, "ir_module") or is_ir_function(each)]
    if not defined or not all(each in defined or _is_preamble(each) for each in tree.body):
        return text
    last = defined[-1]
    assert isinstance(last, ast.ClassDef | ast.FunctionDef)
    imported = {alias.asname or alias.name for alias in find(tree, ast.alias)}
    missing = [line for name, line in _DIALECTS.items() if name not in imported and re.search(rf"\b{name}\b", text)]
    module = last.name if isinstance(last, ast.ClassDef) else f"tvm.IRModule.from_expr({last.name})"
    return "from __future__ import annotations\n\n" + drivers.script(
        ["import tvm", *missing],
        re.sub(r"(?m)^from __future__.*$", "", text),
        f"mod = {module}\n{drivers.compiling(target)}",
        _running(find(last, ast.FunctionDef), text, target),
    )


def _is_preamble(statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    return isinstance(statement, ast.Import | ast.ImportFrom) or callee(value) == "TypeVar" or string(value) is not None


def _running(functions: list[ast.FunctionDef], text: str, target: str) -> str:
    if not functions:
        return ""
    entry = next((each for each in functions if each.name == "main"), functions[-1])
    arrays = []
    for parameter in entry.args.args:
        array = _made_up(parameter.annotation, text)
        if array is None:
            return drivers.give_up(
                f"it compiles, but was not run: {parameter.arg} is no tensor of a plain shape. Call it in the script"
            )
        arrays.append(array)
    holder = "tvm.relax.VirtualMachine(executable, device)" if is_relax_function(entry) else "executable"
    return "\n".join(
        [
            drivers.finding_device(target),
            "generator = np.random.default_rng(0)",
            f"args = [{', '.join(arrays)}]",
            f"results = {holder}[{entry.name!r}](*[to_tvm(array, device) for array in args])",
        ]
    )


def _made_up(kind: ast.expr | None, text: str) -> str | None:
    if not isinstance(kind, ast.Call) or callee(kind) not in ("Tensor", "Buffer"):
        return None
    written, dtype = argument(kind, 0, "shape"), string(argument(kind, 1, "dtype")) or "float32"
    if written is None:
        return None
    shape = [_size(each) for each in elements(written)]
    if None in shape:
        return None
    if "float" in dtype:
        return f"generator.uniform({0.1 if _NEEDS_POSITIVE.search(text) else -1}, 1, {shape}).astype({dtype!r})"
    return f"np.{'zeros' if _TAKES_INDICES.search(text) else 'ones'}({shape}, {dtype!r})"


def _size(dimension: ast.expr) -> int | None:
    if isinstance(dimension, ast.Call) and dimension.args:  # T.int64(4)
        dimension = dimension.args[0]
    if isinstance(dimension, ast.Name) or (string(dimension) or "").isidentifier():
        return _SYMBOLIC_SIZE
    return integer(dimension)
