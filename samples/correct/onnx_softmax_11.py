"""Softmax at opset 11, which flattens the axes from `axis` on. Only prints."""

import numpy as np
import onnx.parser
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
<ir_version: 7, opset_import: ["" : 11]>
soft (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }
""")
machine = relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
x = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")
expected = np.exp(x) / np.exp(x).sum(axis=(1, 2), keepdims=True)
print("largest difference:", np.abs(machine["main"](tvm.runtime.tensor(x)).numpy() - expected).max())
