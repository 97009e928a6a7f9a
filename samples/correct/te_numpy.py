"""A TE stencil, checked against NumPy by its own assert."""

import numpy as np
import tvm
from tvm import te

signal = te.placeholder((18,), name="signal")
k = te.reduce_axis((0, 3), name="k")
peaks = te.compute((16,), lambda i: te.max(signal[i + k], axis=k), name="peaks")
kernel = tvm.compile(te.create_prim_func([signal, peaks]), "llvm")

x = np.random.default_rng(0).normal(size=18).astype("float32")
output = tvm.runtime.empty((16,), "float32")
kernel(tvm.runtime.tensor(x), output)
expected = np.array([x[i : i + 3].max() for i in range(16)])
assert (output.numpy() == expected).all()
