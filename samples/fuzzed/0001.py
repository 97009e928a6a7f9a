import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in T.serial(8):
        with T.sblock("B"):
            vi = T.axis.spatial(8, i)
            B[vi] = A[vi] * T.float32(2)


mod = tvm.IRModule({"main": main})
mod = tvm.tirx.transform.RemoveNoOp()(mod)
mod = tvm.tirx.transform.NarrowDataType(32)(mod)
tvm.compile(mod, "llvm")
