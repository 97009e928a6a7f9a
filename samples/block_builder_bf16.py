"""A mixed-precision stack, built in a loop with BlockBuilder and configured from the command line."""

import argparse
import dataclasses
import logging

import numpy as np
import tvm
from tvm import relax

log = logging.getLogger("mixed")


@dataclasses.dataclass
class Recipe:
    depth: int
    width: int
    low_precision: tuple = (2,)

    def dtype(self, layer):
        return "bfloat16" if layer in self.low_precision else "float32"


def make_module(recipe):
    random = np.random.default_rng(1)
    builder = relax.BlockBuilder()
    x = relax.Var("x", relax.TensorType((3, recipe.width), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            for layer in range(recipe.depth):
                weight = relax.const(random.normal(size=(recipe.width, recipe.width)).astype("float32"))
                x = builder.emit(relax.op.matmul(x, weight))
                if recipe.dtype(layer) != "float32":
                    x = builder.emit(relax.op.astype(x, recipe.dtype(layer)))
                    x = builder.emit(relax.op.astype(x, "float32"))
                x = builder.emit_te(tvm.topi.nn.relu, x) if layer % 2 else builder.emit(relax.op.tanh(x))
            result = builder.emit_output(x)
        builder.emit_func_output(result)
    return builder.finalize()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=6)
    parser.add_argument("--skip", default="FoldConstant,tirx.UnrollLoop,tirx.BF16StorageLegalize,tirx.RemoveNoOp")
    flags = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    module = make_module(Recipe(flags.depth, width=10))
    log.info("%d functions", len(module.functions))
    with tvm.transform.PassContext(opt_level=1, disabled_pass=flags.skip.split(","), required_pass=["Normalize"]):
        relax.build(module, "llvm")
