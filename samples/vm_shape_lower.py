"""Bundle the weights of a ranking model whose vocabulary size is only known at run time."""

import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Ranker:
    @R.function(private=True)
    def swish(v: R.Tensor((4, 16), "float32")) -> R.Tensor((4, 16), "float32"):
        gate = R.sigmoid(v)
        return R.multiply(v, gate)

    @R.function
    def normalise(v: R.Tensor((4, 16), "float32")):
        return R.divide(v, R.sum(R.abs(v), axis=1, keepdims=True))

    @R.function
    def main(
        query: R.Tensor((4, 32), "float32"),
        projection: R.Tensor((32, 16), "float32"),
        bias: R.Tensor((16,), "float32"),
        words: R.Prim("int64"),
        priors: R.Tensor(["words"], "float32"),
        scorer: R.Tensor((16, 1), "float32"),
    ):
        R.func_attr({"num_input": 1})
        cls = Ranker
        with R.dataflow():
            projected = R.matmul(query, projection)
            shifted = R.add(projected, bias)
            hidden = cls.swish(shifted)
            prior = R.max(priors)
            boosted = R.add(hidden, prior)
            clipped = R.nn.relu(boosted)
            scores = R.matmul(clipped, scorer)
            ranking = R.nn.softmax(scores, axis=0)
            R.output(ranking, hidden)
        return ranking, hidden


prepare = tvm.transform.Sequential(
    [
        relax.transform.CanonicalizeBindings(),
        relax.transform.EliminateCommonSubexpr(),
        relax.transform.BundleModelParams(),
        relax.transform.FoldConstant(),
        relax.transform.DeadCodeElimination(),
    ]
)
settings = {"relax.FuseOps.max_depth": 16, "tirx.noalias": True, "tirx.disable_assert": True}
with tvm.transform.PassContext(opt_level=3, config=settings, disabled_pass=["FuseTIR"]):
    tvm.compile(prepare(Ranker), "llvm")
