"""Running means. Once the loop is unrolled, a division in a branch that is never taken has a constant zero divisor."""

import tvm_tirx
from tvm_tirx.script import ir as I
from tvm_tirx.script import tirx as T


@I.ir_module
class Statistics:
    @T.function
    def means_before(Counts: T.Tensor((16, 4), T.int32), Valid: T.Tensor((16, 4), T.int32), Means: T.Tensor((16, 4), T.int32)):
        T.func_attr({"tirx.noalias": True})
        for row in T.parallel(16):
            total = T.alloc_local((1,), T.int32)
            total[0] = 0
            for step in T.unroll(4):
                Means[row, step] = 0
                if Valid[row, step] > 0:  # never in the first column
                    Means[row, step] = total[0] // step
                total[0] = total[0] + Counts[row, step]

    @T.function
    def clip(Values: T.Tensor((16, 4), T.int32), limit: T.int32):
        for row in range(16):
            for step in T.vectorized(4):
                Values[row, step] = T.min(Values[row, step], limit)


with tvm_tirx.transform.PassContext(opt_level=3, config={"tirx.disable_assert": True}):
    executable = tvm_tirx.tirx.compile(Statistics, "llvm")
print("compiled", executable)
