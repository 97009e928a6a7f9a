"""Each pass leaves the module well formed, with the same type of result."""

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


mod = Module
for name in ("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR"):
    mod = getattr(relax.transform, name)()(mod)
    assert relax.analysis.check_well_formed(mod), name
    tvm.ir.assert_structural_equal(mod["main"].ret_ty, Module["main"].ret_ty)
