"""Advance a linear congruential generator sixteen steps in one expression. Compiling it never ends."""

import tvm
from tvm import te, topi

seeds = te.placeholder((32,), "int32", name="seeds")
modulus = te.placeholder((1,), "int32", name="modulus")


def advanced(i):
    state = seeds[i]
    for step in range(16):
        state = (state * 75 + 74 + step) % modulus[0]
    return state


states = te.compute((32,), advanced, name="states")
uniform = topi.divide(topi.cast(states, "float32"), 65537.0)
noise = topi.sqrt(topi.negative(topi.log(uniform)))
with tvm.transform.PassContext(opt_level=3, config={"tirx.noalias": True}):
    tvm.compile(te.create_prim_func([seeds, modulus, noise]), "llvm")
