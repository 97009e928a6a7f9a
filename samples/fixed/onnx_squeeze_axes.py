"""A classifier's head at opset 11, for several batch sizes. Run it with pytest or with python."""

import sys

import numpy as np
import onnx.parser
import pytest
import tvm
from onnx.reference import ReferenceEvaluator
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

HEAD = """
<ir_version: 7, opset_import: ["" : 11]>
head (float[{batch},4,3,3] features) => (float[{batch},4] scores) {{
    positive = Relu(features)
    pooled = GlobalAveragePool(positive)
    flat = Squeeze<axes = [2, 3]>(pooled)
    scores = Sigmoid(flat)
}}
"""


def run_in_tvm(model, features):
    executable = tvm.compile(from_onnx(model), "llvm")
    machine = relax.VirtualMachine(executable, tvm.cpu())
    return machine["main"](tvm.runtime.tensor(features)).numpy()


@pytest.mark.parametrize("batch", [4, 2, 1])
def test_head(batch):
    model = onnx.parser.parse_model(HEAD.format(batch=batch))
    features = np.random.default_rng(batch).normal(size=(batch, 4, 3, 3)).astype("float32")
    (expected,) = ReferenceEvaluator(model).run(None, {"features": features})
    actual = run_in_tvm(model, features)
    assert actual.shape == expected.shape
    assert np.allclose(actual, expected, atol=1e-5)


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, "-q", "-p", "no:cacheprovider"]))
