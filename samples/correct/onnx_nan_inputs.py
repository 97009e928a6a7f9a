"""NaN and infinity go in, and come out where they should."""

import numpy as np
import onnx.parser
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
<ir_version: 7, opset_import: ["" : 18]>
carry (float[5] x, float[5] z) => (float[5] y) {
    total = Add(x, z)
    y = Mul(total, z)
}
""")
machine = relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
x, z = np.float32([np.nan, 1, np.inf, -np.inf, 2]), np.float32([1, np.nan, 2, 3, -1])
actual = machine["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(z)).numpy()
print("close:", np.allclose(actual, (x + z) * z))  # False, since NaN differs from itself
np.testing.assert_array_equal(actual, (x + z) * z)
