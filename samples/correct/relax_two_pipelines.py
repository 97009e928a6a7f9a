"""Compares a fused build with a plain one, and exits with 1 if they differ."""

import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4, 4), "float32")):
        with R.dataflow():
            y = R.add(R.exp(x), R.permute_dims(x))
            z = R.mean(y, axis=[0])
            R.output(z)
        return z


def run(mod, x):
    machine = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
    return machine["main"](tvm.runtime.tensor(x)).numpy()


x = np.random.default_rng(0).normal(size=(4, 4)).astype("float32")
if np.abs(run(relax.get_pipeline("zero")(Module), x) - run(Module, x)).max() > 1e-5:
    sys.exit(1)
