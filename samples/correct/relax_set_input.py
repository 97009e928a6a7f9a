"""Uses the virtual machine's stateful interface, twice."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "int32")):
        return R.subtract(R.multiply(x, x), x)


machine = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())
for x in (np.int32([-2, -1, 0, 5]), np.int32([9, 8, 7, 6])):
    machine.set_input("main", tvm.runtime.tensor(x))
    machine.invoke_stateful("main")
    np.testing.assert_array_equal(machine.get_outputs("main").numpy(), x * x - x)
