"""Survival scores for a batch in which no event has happened yet. The script has an assert of its own."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Survival:
    @R.function
    def main(features: R.Tensor((4, 6), "float32"), weights: R.Tensor((6,), "float32"), hazards: R.Tensor((4, 0), "float32")):
        with R.dataflow():
            score = R.sigmoid(R.matmul(features, weights))
            survived = R.prod(hazards, axis=[1])
            weighted = R.multiply(score, survived)
            result = R.add(weighted, R.const(0.25, "float32"))
            R.output(result)
        return result


def reference(features, weights, hazards):
    score = 1 / (1 + np.exp(-features @ weights))
    return score * hazards.prod(axis=1) + 0.25


generator = np.random.default_rng(3)
arrays = [generator.normal(size=shape).astype("float32") for shape in [(4, 6), (6,), (4, 0)]]
machine = relax.VirtualMachine(tvm.compile(Survival, "llvm"), tvm.cpu())
actual = machine["main"](*[tvm.runtime.tensor(array) for array in arrays]).numpy()

error = np.abs(actual - reference(*arrays)).max()
close_enough = error < 1e-4
assert close_enough, f"the scores are off by {error}"
