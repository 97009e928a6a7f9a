"""Count leading zeros of bytes, over a length that is known at run time. A pass accepts only wider operands."""

import tvm_tirx
from tvm_tirx.script import tirx as T

length = T.dynamic("length")


def encoder(dtype, bits, lanes=4):
    @T.function
    def encode(Samples: T.Tensor((length, lanes), dtype), Exponents: T.Tensor((length, lanes), T.int32), Largest: T.Tensor((1,), T.int32)):
        Largest[0] = 0
        for i in range(length):
            for lane in T.vectorized(lanes):
                Exponents[i, lane] = bits - T.clz(Samples[i, lane])
            for lane in range(lanes):
                Largest[0] = T.max(Largest[0], Exponents[i, lane])

    return encode


for dtype, bits in (("int64", 64), ("int32", 32), ("int8", 8), ("int16", 16)):
    print("compiling for", dtype, flush=True)
    tvm_tirx.tirx.compile(encoder(dtype, bits), "llvm")
