"""ArgMax of equal values, as a parametrised pytest case."""

import sys

import numpy as np
import onnx.parser
import pytest
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx


@pytest.mark.parametrize(("last", "expected"), [(0, [1, 0]), (1, [2, 3])])
def test_ties(last, expected):
    model = onnx.parser.parse_model(f"""
    <ir_version: 7, opset_import: ["" : 13]>
    best (float[2,4] x) => (int64[2] y) {{ y = ArgMax<axis = 1, keepdims = 0, select_last_index = {last}>(x) }}
    """)
    machine = relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
    x = np.float32([[0, 7, 7, 1], [3, 3, 3, 3]])
    assert machine["main"](tvm.runtime.tensor(x)).numpy().tolist() == expected


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, "-q", "-p", "no:cacheprovider"]))
