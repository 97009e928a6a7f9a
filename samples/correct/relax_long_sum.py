"""A sum of a million float32 values, which TVM adds in order and NumPy in pairs."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1000000,), "float32")):
        return R.sum(x)


machine = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())
x = np.random.default_rng(0).uniform(0, 1, 1000000).astype("float32")
actual = machine["main"](tvm.runtime.tensor(x)).numpy()
print("tvm:", actual, "numpy:", x.sum(), "difference:", abs(actual - x.sum()))
