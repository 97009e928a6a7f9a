"""A module is printed and parsed again, before and after legalization."""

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


for mod in (Module, relax.transform.LegalizeOps()(Module)):
    tvm.ir.assert_structural_equal(tvm.script.from_source(mod.script()), mod)
