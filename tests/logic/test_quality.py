"""All strategies together reach the exact minimum, against a predicate that stands in for TVM."""

import re

import test_graph_strategies
import test_ir_strategies
import test_model_strategies
import test_source_strategies
from support.proposals import BY_NAME, minimum, normal, tensors


def having(*patterns):
    return lambda text: all(re.search(pattern, text, re.S) for pattern in patterns)


def test_every_strategy_has_an_example():
    files = (test_model_strategies, test_ir_strategies, test_source_strategies)
    named = {example[0] for each in files for example in each.EXAMPLES}
    graph = test_graph_strategies
    named |= {f"{form}: {example[0]}" for form in graph.FORMS for example in graph.GRAPH_EXAMPLES}
    assert named == set(BY_NAME)


def test_python():
    text = """
        import json, os
        SIZES = {"small": 4, "large": 512}
        def prepare(size, verbose=False):
            if verbose:
                print(json.dumps(size))
            return allocate(size * 2, os.getpid())
        def main():
            try:
                crash(prepare(SIZES["large"]), retries=3)
            finally:
                print("done")
        if __name__ == "__main__":
            main()
    """

    def crashes(candidate):
        calls = []
        scope = {"__name__": "__main__", "print": id, "allocate": lambda size, *_: [size]}
        try:
            exec(candidate, {**scope, "crash": lambda block, **_: calls.append(block[0] > 0)})
        except Exception:
            return False
        return any(calls)

    assert minimum(text, crashes) == "crash(allocate(1))\n"


def test_options_and_passes():
    text = """
        config = {"a": 1, "b": {"inner": 2, "guilty": 1}, "c": True}
        with PassContext(opt_level=3, config=config, disabled_pass=["X", "Needed", "Y"], required_pass=["Z"]):
            mod = Sequential([transform.First(), transform.Failing(), transform.Last()])(Module)
            tvm.compile(mod, "cuda -arch=sm_80")
    """
    wanted = having(
        r"'b': \{[^}]*'guilty'",
        r"with PassContext\(.*config=.*disabled_pass=[^\]]*'Needed'",
        r"Failing\(\).*\(Module\)",
    )
    assert minimum(text, wanted) == normal("""
        with PassContext(config={"b": {"guilty": 1}}, disabled_pass=["Needed"]):
            transform.Failing()(Module)
    """)


def test_relax():
    text = """
        @I.ir_module
        class Module:
            @R.function(private=True)
            def unused(v: R.Tensor((4, 8), "float32")):
                return R.sin(v)
            @R.function
            def main(x: R.Tensor((4, 8), "float32"), w: R.Tensor((4, 8), "float32")):
                with R.dataflow():
                    a: R.Tensor((4, 8), "float32") = R.add(x, w)
                    b = R.nn.softmax(a, axis=1)
                    c = R.multiply(b, a)
                    d = R.exp(w)
                    R.output(c, d)
                return c, d
        tvm.compile(Module, "llvm")
    """
    wanted = having(
        r"@I.ir_module.*@R.function\s+def main\(\w+: R.Tensor\(\(\d.*'float32'.*R.nn.softmax\(\w.*tvm.compile\(Module"
    )
    assert minimum(text, wanted, tensors("main")) == normal("""
        @I.ir_module
        class Module:
            @R.function
            def main(a: R.Tensor((1,), "float32")):
                return R.nn.softmax(a)
        tvm.compile(Module, "llvm")
    """)


def test_tir():
    text = """
        @T.prim_func
        def main(A: T.Buffer((8, 8), "float32"), B: T.Buffer((8, 8), "float32")):
            T.func_attr({"noalias": True})
            for i, j in T.grid(8, 8):
                with T.sblock("copy"):
                    vi, vj = T.axis.remap("SS", [i, j])
                    T.reads(A[vi, vj])
                    B[vi, vj] = A[vi, vj]
            for k in T.vectorized(8):
                B[k, 0] = T.erf(A[k, 1] * 2) + B[k, 2]
        tvm.compile(main)
    """
    wanted = having(r"@T.prim_func.*T.Buffer\(\(\d.*T.vectorized\(\d.*\] = [^\n]*T.erf\(\w.*tvm.compile\(main")
    assert minimum(text, wanted) == normal("""
        @T.prim_func
        def main(B: T.Buffer((1,))):
            for k in T.vectorized(1):
                B[0] = T.erf(0)
        tvm.compile(main)
    """)


def test_torch():
    text = """
        class Model(torch.nn.Module):
            def forward(self, x, w):
                a = torch.ops.aten.linear.default(x, w)
                b = torch.ops.aten.softplus.default(a)
                c = torch.ops.aten.add.Tensor(b, x)
                return c, a
        torch.export.export(Model(), (torch.ones(4, 8), torch.ones(4, 8)))
    """
    wanted = having(
        r"Module\).*(aten|functional).softplus[.\w]*\(\w.*export\(Model\(\), |export\(torch.nn.Softplus\(\), "
    )
    assert minimum(text, wanted, tensors("Model")) == "torch.export.export(torch.nn.Softplus(), (torch.ones(1),))\n"
