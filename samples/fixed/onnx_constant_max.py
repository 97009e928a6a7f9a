"""A calibration layer whose thresholds are clamped at zero. Prints both results, and always exits with 0."""

import numpy as np
import onnx
import tvm
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

thresholds = np.array([[3, -1, 4], [-2, 5, 1], [6, 2, -3]], "int64")
weights = np.linspace(-1, 1, 9, dtype="float32").reshape(3, 3)
graph = helper.make_graph(
    [
        helper.make_node("MatMul", ["x", "weights"], ["mixed"]),
        helper.make_node("Tanh", ["mixed"], ["activated"]),
        helper.make_node("Max", ["thresholds", "floor"], ["clamped"]),
        helper.make_node("Cast", ["clamped"], ["offsets"], to=TensorProto.FLOAT),
        helper.make_node("Add", ["activated", "offsets"], ["shifted"]),
        helper.make_node("Neg", ["shifted"], ["y"]),
    ],
    "calibration",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, [3, 3])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3, 3])],
    [
        numpy_helper.from_array(weights, "weights"),
        numpy_helper.from_array(thresholds, "thresholds"),
        numpy_helper.from_array(np.array(0, "int64"), "floor"),
    ],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
onnx.checker.check_model(model, full_check=True)

x = np.random.default_rng(1).normal(size=(3, 3)).astype("float32")
(expected,) = ReferenceEvaluator(model).run(None, {"x": x})
machine = relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
actual = machine["main"](tvm.runtime.tensor(x)).numpy()

print("onnx:", expected, sep="\n")
print("tvm:", actual, sep="\n")
print(f"largest difference: {np.abs(actual - expected).max():.4f}")
