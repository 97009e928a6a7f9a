"""A scheduled matrix product that adds in another order than the unscheduled one."""

import numpy as np
import tvm
from tvm import te

a, b = te.placeholder((8, 12), name="a"), te.placeholder((12, 4), name="b")
k = te.reduce_axis((0, 12), name="k")
c = te.compute((8, 4), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="c")
function = te.create_prim_func([a, b, c])

schedule = tvm.s_tir.Schedule(function)
rows, columns, inner = schedule.get_loops(schedule.get_sblock("c"))
outer, lanes = schedule.split(inner, [None, 4])
schedule.reorder(rows, lanes, outer, columns)
schedule.vectorize(columns)

generator = np.random.default_rng(0)
arrays = [generator.normal(size=shape).astype("float32") for shape in [(8, 12), (12, 4)]]
outputs = []
for each in (function, schedule.mod):
    output = tvm.runtime.empty((8, 4), "float32")
    tvm.compile(each, "llvm")(*[tvm.runtime.tensor(array) for array in arrays], output)
    outputs.append(output.numpy())
np.testing.assert_allclose(outputs[1], outputs[0], rtol=1e-4, atol=1e-5)
