"""A long float16 sum, with a tolerance that allows for its rounding."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 1024), "float16")):
        return R.sum(x, axis=[1])


machine = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())
x = np.random.default_rng(0).uniform(0, 1, (2, 1024)).astype("float16")
actual = machine["main"](tvm.runtime.tensor(x)).numpy()
np.testing.assert_allclose(actual, x.astype("float64").sum(axis=1), rtol=5e-2)
