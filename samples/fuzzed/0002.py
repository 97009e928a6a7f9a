import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((16,), "float32"), B: T.Buffer((16,), "float32")):
    for i in T.unroll(16):
        with T.sblock("B"):
            vi = T.axis.spatial(16, i)
            B[vi] = A[vi] + T.float32(2)


mod = tvm.IRModule({"main": main})
mod = tvm.tirx.transform.UnrollLoop()(mod)
tvm.compile(mod, "llvm")
