"""Compiles and runs, and checks nothing."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((3, 4), "float32")):
        return R.nn.softmax(R.multiply(x, x))


machine = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())
machine["main"](tvm.runtime.tensor(np.arange(12, dtype="float32").reshape(3, 4) / 6))
