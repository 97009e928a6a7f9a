"""Run an integer ONNX model on several days' figures. On one day a shop sold nothing."""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
basket (int32[3, 4] cents, int32[3, 4] items) => (int32[3] typical, int32[3] revenue)
<int64[1] across = {1}, int32 fee = {30}, int32 cap = {5000}>
{
    net = Sub(cents, fee)
    positive = Abs(net)
    revenue = ReduceSum <keepdims = 0> (positive, across)
    sold = ReduceSum <keepdims = 0> (items, across)
    mean = Div(revenue, sold)
    typical = Min(mean, cap)
}
"""
machine = relax.VirtualMachine(tvm.compile(from_onnx(onnx.parser.parse_model(MODEL)), "llvm"), tvm.cpu())
random = np.random.default_rng(4)
for day in range(5):
    cents, items = random.integers(1, 900, (2, 3, 4), dtype="int32")
    if day == 3:
        items[1] = 0
    typical, revenue = machine["main"](tvm.runtime.tensor(cents), tvm.runtime.tensor(items))
    print(day, typical.numpy(), revenue.numpy())
