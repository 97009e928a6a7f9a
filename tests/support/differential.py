"""Run generated PrimFuncs in our interpreter and through LLVM. Prints how many agreed, and each that did not."""

import json
import random
import sys

import numpy as np
import tvm
from tvm import te

from reducer.probe.references import interpreter

tir = tvm.tirx
SIZE = 6
INTEGERS = ("int8", "uint8", "int16", "int32", "uint32", "int64")
FLOATS = ("float16", "float32", "float64")
ON_INTEGERS = (tir.Add, tir.Sub, tir.Mul, tir.Div, tir.Mod, tir.FloorDiv, tir.FloorMod, tir.Min, tir.Max)
ON_INTEGERS += (tir.bitwise_and, tir.bitwise_xor, tir.shift_left, tir.shift_right)


class Generator:
    """Each leaf is another input, since the simplifier treats `x - x` and float constants as real numbers."""

    def __init__(self, seed):
        self.random, self.inputs = random.Random(seed), []

    def leaf(self, dtype, index):
        self.inputs.append(te.placeholder((SIZE,), dtype, f"x{len(self.inputs)}"))
        return self.inputs[-1][index]

    def value(self, dtype, index, depth, may_multiply=True):
        def part(of=dtype, **options):
            return self.value(of, index, depth - 1, **options)

        choice = self.random.random()
        if not depth:
            return self.leaf(dtype, index)
        if choice < 0.2:
            return tir.Cast(dtype, part(self.random.choice([each for each in INTEGERS + FLOATS if each != dtype])))
        if choice < 0.35:
            compared = self.random.choice(INTEGERS + FLOATS)
            condition = self.random.choice((tir.LT, tir.GE, tir.EQ))(part(compared), part(compared))
            return self.random.choice((tir.Select, tir.if_then_else))(condition, part(), part())
        if dtype in INTEGERS:
            return self.random.choice(ON_INTEGERS)(part(), part())
        if choice < 0.5:
            return self.random.choice((tir.floor, tir.ceil, tir.trunc, tir.abs, tir.sqrt))(part())
        operator = self.random.choice(
            [tir.Add, tir.Sub, tir.Div, tir.Min, tir.Max, *([tir.Mul] if may_multiply else [])]
        )
        may_fuse = operator in (tir.Add, tir.Sub)
        return operator(part(may_multiply=not may_fuse), part(may_multiply=not may_fuse))

    def data(self, dtype):
        if dtype in FLOATS:
            return np.array([self.random.uniform(-9, 30) for _ in range(SIZE)], dtype)
        least = 1 if dtype.startswith("u") or self.random.random() < 0.5 else -100
        return np.array([self.random.randint(least, self.random.choice((7, 7, 100))) for _ in range(SIZE)], dtype)


def outcome(seed):
    generator = Generator(seed)
    dtype = generator.random.choice(INTEGERS + FLOATS + FLOATS)
    result = te.compute((SIZE,), lambda i: generator.value(dtype, i, generator.random.randint(1, 3)))
    function = te.create_prim_func([*generator.inputs, result])
    arrays = [*(generator.data(str(each.dtype).removeprefix("T.")) for each in generator.inputs), np.zeros(SIZE, dtype)]
    try:
        ours = interpreter.run(function, arrays)[-1]
    except (interpreter.HazardError, interpreter.UnsupportedError):
        return "undefined"
    tensors = list(map(tvm.runtime.tensor, arrays))
    tvm.compile(function, "llvm")(*tensors)
    theirs = tensors[-1].numpy()
    numbers = ours == ours  # a NaN has no one pattern of bits
    if (theirs == theirs).tolist() == numbers.tolist() and ours[numbers].tobytes() == theirs[numbers].tobytes():
        return "agrees"
    return f"seed {seed}: {ours} and {theirs} from {result.op.body[0]}"


print(json.dumps([outcome(seed) for seed in range(int(sys.argv[1]), int(sys.argv[2]))]))
