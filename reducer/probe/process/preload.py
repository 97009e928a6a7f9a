"""Import and warm, once, what every forked candidate would otherwise pay for.

Nothing here may run an OpenMP torch operator or a TVM kernel, or touch CUDA: forked children would hang.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import inspect
import os
import sys
import typing
import warnings
from collections.abc import Iterator

from .. import devices
from ..hooks import installation
from ..shared import family
from . import reads, shortcuts

# What flattened scripts import, given what the input imported.
_COMPANIONS = {
    "tvm": ("tvm.relax", "tvm.topi", "tvm.script.ir", "tvm.script.relax", "tvm.script.tir", "tvm.script.tirx"),
    "torch": ("tvm.relax.frontend.torch",),
    "onnx": ("onnx.parser", "onnx.reference", "tvm.relax.frontend.onnx"),
}
_CUDA_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"


def load(modules: list[str], prelude: str) -> None:
    reads.watch_the_server()
    shortcuts.install()
    installation.install()
    exec(prelude, {})
    with _for_every_fork():
        _import_and_warm(modules)


def load_more(modules: list[str]) -> None:
    with _for_every_fork():
        _import(modules)


@contextlib.contextmanager
def _for_every_fork() -> Iterator[None]:
    # `import tvm` calls `torch.cuda.is_available()`, which without this starts the driver that no fork can then use.
    before, os.environ[_CUDA_CHECK] = os.environ.get(_CUDA_CHECK), "1"
    gc.disable()  # collections take a quarter of the time that torch needs to load, and find next to nothing
    yield
    if before is None:
        del os.environ[_CUDA_CHECK]
    else:
        os.environ[_CUDA_CHECK] = before
    # TVMScript's decorators call `inspect.stack`, whose first use resolves the path of every module that is loaded.
    inspect.getmodule(compile("", "no file", "exec"))
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()  # a collection in a child would otherwise copy every page that it visits
    gc.enable()
    if devices.is_started():
        sys.exit("Preloading has started a GPU's driver, which no fork could use.")


def _import(modules: list[str]) -> None:
    for name in modules:
        with contextlib.suppress(Exception):  # the script will meet the same error, and report it
            importlib.import_module(name)


def _import_and_warm(modules: list[str]) -> None:
    roots = {name.partition(".")[0] for name in modules}
    companions = [name for root in _COMPANIONS if root in roots and "tvm" in roots for name in _COMPANIONS[root]]
    _import([*modules, *companions])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for root, warm in (("tvm", _warm_tvm), ("torch", _warm_torch), ("onnx", _warm_onnx)):
            if root in roots and "tvm" in roots:
                with contextlib.suppress(Exception):
                    warm()
    if member := family.in_use(modules):
        _load_symbol_tables(member.core)


def _load_symbol_tables(core: str) -> None:
    """The first native error reads them for its backtrace, which in TileLang takes over a second."""
    with contextlib.suppress(Exception):
        importlib.import_module(f"{core}.target").Target("no such target")


def _warm_tvm() -> None:
    import tvm

    source = "@I.ir_module\nclass M:\n  @R.function\n  def main(x: R.Tensor((2,), 'float32')):\n    return R.add(x, x)"
    module = tvm.script.from_source(source)
    tvm.compile(module, "llvm")


def _warm_torch() -> None:
    import torch
    from tvm.relax.frontend.torch import from_exported_program

    # Every import of a model lists all of torch's built-in operators a hundred times over: a third of its cost.
    registry = importlib.import_module("torch._export.utils")
    if hasattr(registry, "_materialize_cpp_cia_ops"):
        vars(registry)["_materialize_cpp_cia_ops"] = functools.cache(registry._materialize_cpp_cia_ops)
    # It also evaluates an annotation 23,000 times, and only `typing` caches those.
    if hasattr(torch._ops, "Callable"):
        vars(torch._ops)["Callable"] = typing.Callable
    importlib.import_module("torch._dynamo")  # first, so that it does not remember a machine with no GPU
    dynamic = ({0: torch.export.Dim.AUTO},) if hasattr(torch.export.Dim, "AUTO") else None  # loads much of SymPy
    with devices.hidden_from_torch():
        from_exported_program(torch.export.export(torch.nn.ReLU(), (torch.ones(2),), dynamic_shapes=dynamic))


def _warm_onnx() -> None:
    import onnx

    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]> g (float x) => (float y) {y = Abs(x)}')
    onnx.checker.check_model(model, full_check=True)
    onnx.reference.ReferenceEvaluator(model)
