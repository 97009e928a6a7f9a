"""Times a saved function, and prints a figure that changes from run to run."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((8, 8), "float32")):
        return R.tanh(R.matmul(x, x))


machine = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())
x = tvm.runtime.tensor(np.random.default_rng(0).normal(size=(8, 8)).astype("float32"))
machine.save_function("main", "with_input", x)
print(machine.time_evaluator("with_input", tvm.cpu(), number=2, repeat=2)())
print(machine.time_evaluator("main", tvm.cpu(), number=2)(x).mean)
