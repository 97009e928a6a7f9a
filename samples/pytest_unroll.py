"""A pytest file whose kernel is a TVMScript string, filled in from a template."""

import numpy as np
import pytest
import tvm
import tvm.testing

KERNEL = """
@T.prim_func(s_tir=True)
def first_above(values: T.Buffer(({size},), "float32"), limit: T.Buffer((1,), "float32"), found: T.Buffer((2,), "int32")):
    T.func_attr({{"tirx.noalias": True}})
    found[0] = -1
    found[1] = 0
    for i in range({size}):
        if values[i] * {gain} > limit[0]:
            found[0] = i
            break
    for j in range({size}):
        found[1] = found[1] + T.if_then_else(values[j] > 0, 1, 0)
"""


@pytest.mark.parametrize("unroll", [0, 64])
@pytest.mark.parametrize("size", [6])
def test_first_above(size, unroll):
    kernel = tvm.script.from_source(KERNEL.format(size=size, gain=2.0))
    config = {"tirx.UnrollLoop": {"auto_max_step": unroll, "explicit_unroll": True}, "tirx.disable_assert": True}
    with tvm.transform.PassContext(config=config):
        built = tvm.compile(kernel, "llvm")
    found = tvm.runtime.tensor(np.zeros(2, "int32"))
    built(tvm.runtime.tensor(np.arange(size, dtype="float32")), tvm.runtime.tensor(np.float32([5])), found)
    assert found.numpy().tolist() == [3, size - 1]


if __name__ == "__main__":
    tvm.testing.main()
