"""BatchNormalization at opset 13, which ONNX's reference evaluator gets wrong."""

import numpy as np
import onnx.parser
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
<ir_version: 7, opset_import: ["" : 13]>
norm (float[2,2,3,3] x) => (float[2,2,3,3] y)
<float[2] scale = {2, 3}, float[2] bias = {1, -1}, float[2] mean = {0.5, 0.5}, float[2] variance = {4, 4}>
{ y = BatchNormalization(x, scale, bias, mean, variance) }
""")
machine = relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
x = np.random.default_rng(0).normal(size=(2, 2, 3, 3)).astype("float32")
scale, bias = np.reshape([2, 3], (2, 1, 1)), np.reshape([1, -1], (2, 1, 1))
expected = (x - 0.5) / np.sqrt(4 + 1e-5) * scale + bias
assert np.abs(machine["main"](tvm.runtime.tensor(x)).numpy() - expected).max() < 1e-4
