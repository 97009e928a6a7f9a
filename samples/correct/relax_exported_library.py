"""Runs a library that was exported and loaded again."""

import os
import tempfile

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 3), "float32"), w: R.Tensor((3, 4), "float32")):
        return R.nn.relu(R.matmul(x, w))


generator = np.random.default_rng(0)
x, w = (generator.normal(size=shape).astype("float32") for shape in [(2, 3), (3, 4)])
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "layer.so")
    tvm.compile(Module, "llvm").export_library(path)
    machine = relax.VirtualMachine(tvm.runtime.load_module(path), tvm.cpu())
    actual = machine["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(w)).numpy()
assert np.allclose(actual, np.maximum(x @ w, 0), atol=1e-5)
