"""Run each TIR operator alone in our two interpreters, and through LLVM. The arguments are a range of seeds."""

import sys

import numpy as np
import tvm
from tvm import te

from reducer.probe.references import interpreter, scalars, tensor_expressions

from .drawing import FLOATS, INTEGERS, NUMBERS, Draw, described, outcome, report

tir = tvm.tirx
SHAPE = (4, 6)
TARGET = tvm.target.Target({"kind": "llvm", "opt-level": 0})


def operands(count, dtypes, *bounds):
    def make(draw):
        dtype = draw.choice(dtypes)
        return [draw.array(dtype, SHAPE, *bounds) for _ in range(count)]

    return make


def division(dtypes):
    def make(draw):
        x, y = operands(2, dtypes)(draw)
        return [x, np.where(y == 0, np.ones_like(y), y)]

    return make


def shift(draw):
    x = draw.array(INTEGERS, SHAPE)
    return [x, draw.like(x, SHAPE, 0, 7)]


# Each takes a `Draw`, and returns the operands. The names are those of `tvm.tirx`, or of `BUILDERS`.
GROUPS = {
    "sin cos tan sinh cosh tanh atan asinh exp exp2 sqrt rsqrt log log2 log10 log1p floor ceil trunc nearbyint fabs "
    "erf sigmoid": operands(1, FLOATS),
    "asin acos atanh": operands(1, FLOATS, -1, 1),
    "acosh": operands(1, FLOATS, 1),
    "isnan": lambda draw: [np.resize(draw.special(), SHAPE)],
    "atan2 hypot copysign pow": operands(2, FLOATS),
    "fmod": division(FLOATS),
    "Add Sub Mul Min Max": operands(2, (*NUMBERS, "float16")),
    "EQ NE LT LE GT GE": operands(2, NUMBERS, -2, 2),
    "Div Mod FloorDiv": division(NUMBERS),
    "FloorMod": division(INTEGERS),  # TVM lowers this node only for integers
    "bitwise_and bitwise_or bitwise_xor": operands(2, INTEGERS),
    "bitwise_not": operands(1, INTEGERS),
    "shift_left shift_right": shift,
    "And Or": operands(2, ["bool"]),
    "Not likely": operands(1, ["bool"]),
    "Select if_then_else": lambda draw: [draw.array("bool", SHAPE), *operands(2, NUMBERS)(draw)],
    "Cast": lambda draw: [draw.array(NUMBERS, SHAPE, 0), draw.array((*NUMBERS, "float16", "bool"), SHAPE)],
    "sum min max": operands(1, (*FLOATS, "int32", "int64")),
}
CASES = {name: make for names, make in GROUPS.items() for name in names.split()}
BUILDERS = {"fabs": tir.abs, "Cast": lambda value, like: tir.Cast(str(like.tensor.dtype).removeprefix("T."), value)}


def stage(name, inputs, draw):
    if name not in ("sum", "min", "max"):
        build = BUILDERS.get(name) or getattr(tir, name)
        return te.compute(SHAPE, lambda i, j: build(*(each[i, j] for each in inputs)))
    turned = te.compute(SHAPE[::-1], lambda j, i: inputs[0][i, j])
    axis = te.reduce_axis((draw.randint(0, 2), draw.randint(4, 6)))
    return te.compute(SHAPE[:1], lambda i: getattr(te, name)(turned[axis, i], axis=axis))


def outcomes_of(name, seeds):
    for seed in seeds:
        draw = Draw(f"{name} {seed}")
        arrays = CASES[name](draw)
        inputs = [te.placeholder(SHAPE, each.dtype.name) for each in arrays]
        result = stage(name, inputs, draw)
        function = te.create_prim_func([*inputs, result])
        arrays.append(np.zeros([int(size) for size in result.shape], str(result.dtype).removeprefix("T.")))
        tensors = list(map(tvm.runtime.tensor, arrays))
        # TVM's bug: it has no LLVM code for the intrinsic `fmod`. `Mod` on floats means the same.
        built = te.create_prim_func([*inputs, stage("Mod", inputs, draw)]) if name == "fmod" else function
        tvm.compile(built, TARGET)(*tensors)
        # The entry is named by the node that TVM really made, which need not be the one that was asked for.
        node = result.op.body[0]
        entry = scalars.intrinsic_name(node) or type(node).__name__
        for ours in (interpreter.run(function, arrays), tensor_expressions._run([*inputs, result], arrays)):
            yield entry, f"seed {seed} {described(arrays)}", outcome(ours[-1], tensors[-1].numpy())


def is_entry(name):
    for dtype in ("float32", "int32"):
        try:
            scalars.operation(name, dtype, rounds=True)
        except scalars.UnsupportedError:
            continue
        return True
    return name in scalars.LOGICAL


def main():
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    known = {name.rpartition(".")[2] for name in tvm.ir.Op.list_op_names() if name.startswith(("tirx.", "prim."))}
    known |= {name for name in [*dir(tir), *dir(tvm.ir.prim)] if name[0].isupper()}
    report(list(filter(is_entry, known)), [each for name in CASES for each in outcomes_of(name, seeds)])


if __name__ == "__main__":
    main()
