"""Draw scripts that apply random passes under random options to a random module, then build, run and check it."""

from __future__ import annotations

import random

_RELAX_PASSES = """
    CanonicalizeBindings() EliminateCommonSubexpr() DeadCodeElimination() FoldConstant() LegalizeOps() FuseOps()
    AnnotateTIROpPattern() FuseTIR() ConvertToDataflow() ToNonDataflow() Normalize() DecomposeOpsForInference()
    RewriteDataflowReshape() CombineParallelMatmul() AdjustMatmulOrder() ExpandMatmulOfSum() LambdaLift()
    RemoveUnusedOutputs() RemoveUnusedParameters() InlinePrivateFunctions() TopologicalSort() CallTIRRewrite()
    DataflowUseInplaceCalls() StaticPlanBlockMemory() KillAfterLastUse() RemovePurityChecking() ComputePrimValue()
""".split()  # noqa: SIM905
_TIR_PASSES = """
    tirx.transform.StorageRewrite() tirx.transform.UnrollLoop() tirx.transform.VectorizeLoop()
    tirx.transform.ConvertSSA() tirx.transform.RemoveNoOp()
    tirx.transform.NarrowDataType(32) tirx.transform.ForceNarrowIndexToInt32()
    tirx.transform.FlattenBuffer() tirx.transform.CommonSubexprElim() s_tir.transform.LowerInitBlock()
    s_tir.transform.LoopPartition() s_tir.transform.HoistIfThenElse() s_tir.transform.CompactBufferAllocation()
    s_tir.transform.PlanAndUpdateBufferAllocationLocation() s_tir.transform.ConvertBlocksToOpaque()
    s_tir.transform.LowerOpaqueBlock() s_tir.transform.LowerMatchBuffer()
""".split()  # noqa: SIM905
_OPTIONS = {
    "tirx.disable_vectorize": True,
    "tirx.disable_storage_rewrite": True,
    "tirx.noalias": False,
    "tirx.UnrollLoop": {"auto_max_step": 16},
    "relax.FuseOps.max_depth": 2,
}
_OPERATORS = {  # in Relax, and in NumPy
    "R.add({0}, {1})": "{0} + {1}",
    "R.multiply({0}, {1})": "{0} * {1}",
    "R.maximum({0}, {1})": "np.maximum({0}, {1})",
    "R.matmul({0}, {1})": "{0} @ {1}",
    "R.permute_dims({0})": "{0}.T",
    "R.abs({0})": "np.abs({0})",
    "R.reshape(R.reshape({0}, [16]), [4, 4])": "{0}",
    "R.subtract({0}, R.sum({1}, axis=0))": "{0} - {1}.sum(0)",
}
_RELAX = """\
import numpy as np
import tvm
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(v0: R.Tensor((4, 4), "{dtype}"), v1: R.Tensor((4, 4), "{dtype}")):
        with R.dataflow():
{bindings}
            R.output({last})
        return {last}


mod = Module
with tvm.transform.PassContext(config={config}):
{passes}
    built = tvm.compile(mod, "llvm")
v0, v1 = np.random.default_rng(0).integers(-2, 3, (2, 4, 4)).astype("{dtype}")
actual = tvm.relax.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(v0), tvm.runtime.tensor(v1))
{expected}
np.testing.assert_allclose(actual.numpy(), {last}, rtol=1e-4)
"""
_TIR = """\
import numpy as np
import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer(({size}, 8), "{dtype}"), C: T.Buffer(({size},), "{dtype}")):
    B = T.sblock_alloc_buffer(({size}, 8), "{dtype}")
    for i in range({size}):
        for j in T.{loop}(8):
            with T.sblock("B"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi, vj] = A[vi, vj] * A[vi, 7 - vj]
    for i, k in T.grid({size}, 8):
        with T.sblock("C"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                C[vi] = T.{dtype}(0)
            C[vi] = C[vi] + B[vi, vk]


mod = tvm.IRModule({{"main": main}})
with tvm.transform.PassContext(config={config}):
{passes}
    built = tvm.compile(mod, "llvm")
a = np.random.default_rng(0).integers(-4, 5, ({size}, 8)).astype("{dtype}")
c = tvm.runtime.tensor(np.ones({size}, "{dtype}"))
built(tvm.runtime.tensor(a), c)
np.testing.assert_allclose(c.numpy(), (a * a[:, ::-1]).sum(1), rtol=1e-4)
"""


def script(chooser: random.Random) -> str:
    is_relax = chooser.random() < 0.5
    names = [f"relax.transform.{each}" for each in _RELAX_PASSES] if is_relax else _TIR_PASSES
    shared = {
        "dtype": chooser.choice(["float32", "float32", "int32", "int64"]),
        "config": dict(chooser.sample(list(_OPTIONS.items()), chooser.randint(0, 2))),
        "passes": "\n".join(f"    mod = tvm.{each}(mod)" for each in chooser.sample(names, chooser.randint(1, 4))),
    }
    if not is_relax:
        return _TIR.format(
            size=chooser.choice([1, 3, 8]), loop=chooser.choice(["serial", "vectorized", "unroll"]), **shared
        )
    bindings, expected = [], []
    for number in range(2, chooser.randint(5, 8)):
        operands = f"v{number - 1}", f"v{chooser.randrange(number)}"
        in_relax, in_numpy = chooser.choice(list(_OPERATORS.items()))
        bindings.append(f"            v{number} = {in_relax.format(*operands)}")
        expected.append(f"v{number} = {in_numpy.format(*operands)}")
    return _RELAX.format(bindings="\n".join(bindings), expected="\n".join(expected), last=f"v{number}", **shared)
