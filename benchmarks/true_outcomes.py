"""Print as JSON what TVM really does with each input in a folder. It shares no code with the reducer.

It runs in the Python that has TVM and onnxruntime, and tries each input in a fork.
"""

from __future__ import annotations

import importlib
import json
import os
import runpy
import signal
import sys
from pathlib import Path

_ENDINGS = ("right", "fails", "differs", "undecided")  # by exit code
_CLOSE, _FAR = 1e-3, 1e-1  # between these, rounding may or may not explain a difference
_SECONDS = 60


def _of_a_model(path: Path) -> str:
    numpy, onnx, onnxruntime, tvm = map(importlib.import_module, ("numpy", "onnx", "onnxruntime", "tvm"))
    model = onnx.load(path)
    files = (path.parent / "test_data_set_0" / f"input_{index}.pb" for index in range(len(model.graph.input)))
    feeds = {each.name: onnx.numpy_helper.to_array(each) for each in map(onnx.load_tensor, files)}
    module = importlib.import_module("tvm.relax.frontend.onnx").from_onnx(model)
    machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    results = machine["main"](*(tvm.runtime.tensor(each.copy()) for each in feeds.values()))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        expected = onnxruntime.InferenceSession(str(path), options).run(None, feeds)
    except Exception:  # it lacks some kernels
        return "undecided"
    ending = "right"
    for result, wanted in zip([results] if len(expected) == 1 else results, expected):
        actual = result.numpy() if hasattr(result, "numpy") else numpy.array(result)
        if actual.shape != wanted.shape or actual.dtype != wanted.dtype:
            return "differs"
        if not numpy.allclose(actual, wanted, _CLOSE, _CLOSE, equal_nan=True):
            if numpy.isfinite(wanted).all() and not numpy.allclose(actual, wanted, _FAR, _FAR):
                return "differs"
            ending = "undecided"
    return ending


def _of_a_script(path: Path) -> str:
    runpy.run_path(str(path), run_name="__main__")
    return "right"


def _in_a_fork(path: Path) -> str:
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return _ENDINGS[code] if code >= 0 else "fails"
    ending = "fails"
    try:
        signal.alarm(_SECONDS)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        ending = _of_a_model(path) if path.suffix == ".onnx" else _of_a_script(path)
    finally:
        os._exit(_ENDINGS.index(ending))


def main(folder: Path) -> None:
    for name in ("onnxruntime", "tvm.relax.frontend.onnx"):
        importlib.import_module(name)
    paths = sorted([*folder.rglob("*.onnx"), *folder.rglob("*.py")])
    print(json.dumps({str(path.relative_to(folder)): _in_a_fork(path) for path in paths}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
