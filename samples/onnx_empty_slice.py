"""Build an ONNX model that cuts a signal into overlapping windows, of which the last is empty."""

import numpy as np
import tvm
from onnx import TensorProto, helper, numpy_helper
from tvm.relax.frontend.onnx import from_onnx

LENGTH, CHANNELS = 24, 4
random = np.random.default_rng(2)
nodes, initializers = [], []


def constant(array):
    initializers.append(numpy_helper.from_array(np.asarray(array), f"c{len(initializers)}"))
    return initializers[-1].name


def node(operator, *inputs, **attributes):
    nodes.append(helper.make_node(operator, inputs, [f"{operator.lower()}/{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


x = "signal"
for _ in range(3):
    mixed = node("MatMul", x, constant(random.normal(size=(CHANNELS, CHANNELS)).astype("float32")))
    x = node("Add", x, node("Tanh", node("Add", mixed, constant(random.normal(size=CHANNELS).astype("float32")))))
windows = [node("Relu", node("Slice", x, constant([start]), constant([-6]), constant([0]))) for start in range(0, 24, 5)]
output = node("Softmax", node("Concat", *windows, axis=0), axis=1)

graph = helper.make_graph(
    nodes,
    "windows",
    [helper.make_tensor_value_info("signal", TensorProto.FLOAT, [LENGTH, CHANNELS])],
    [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["frames", CHANNELS])],
    initializers,
)
tvm.compile(from_onnx(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])), "llvm")
