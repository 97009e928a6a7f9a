import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
    for i in T.serial(4):
        with T.sblock("B"):
            vi = T.axis.spatial(4, i)
            B[vi] = A[vi] - T.float32(2)


mod = tvm.IRModule({"main": main})
mod = tvm.s_tir.transform.LowerOpaqueBlock()(mod)
tvm.compile(mod, "llvm")
