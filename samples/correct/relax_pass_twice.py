"""A pass changes nothing the second time."""

import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 4), "float32")):
        with R.dataflow():
            unused = R.exp(x)
            y = R.add(R.nn.relu(x), x)
            R.output(y)
        return y


once = relax.transform.DeadCodeElimination()(Module)
twice = relax.transform.DeadCodeElimination()(once)
tvm.ir.assert_structural_equal(once, twice)
assert "R.exp" not in once.script()
