"""Whatever a script checks, what is reduced is a property of TVM; and a correct script has nothing to reduce."""

import pytest
from support.releases import SAMPLES, python_with

MODULE = """
import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I, relax as R
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 2), "float16")):
        with R.dataflow():
            y = R.add(x, x)
            z = R.matmul(x, y, out_dtype="float32")
            w = R.maximum(z, R.const(-np.inf, "float32"))
            R.output(w)
        return w
"""
ONNX = """
import sys, numpy as np, onnx, tvm
from tvm.relax.frontend.onnx import from_onnx
model = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["" : 17]>
g (float[2] a, float[2] b) => (float[2] z) {c = Abs(b) y = Min(a, c) z = Neg(y)}''')
a, b = np.float32([np.nan, 1]), np.float32([2, 3])
vm = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
got = vm["main"](*map(tvm.runtime.tensor, (a, b))).numpy()
"""
STYLES = {
    "printed.py": (ONNX + "print(got)", "wrong result from Min"),
    "exit.py": (ONNX + "if not np.isnan(got[0]):\n    sys.exit(1)", "wrong result from Min"),
    "another_assert.py": (ONNX + "assert len(got) == 3", "AssertionError"),
    "ill_formed.py": (
        MODULE + "mod = relax.transform.KillAfterLastUse()(relax.transform.ToNonDataflow()(Module))\n"
        "print(relax.analysis.check_well_formed(mod))",
        "ill-formed IR after KillAfterLastUse",
    ),
    "round_trip.py": (MODULE + "tvm.script.from_source(Module.script())", "value has to be scalar"),
    "caught.py": (
        ONNX.replace("Neg(y)", "RandomUniformLike(y)").partition("vm = ")[0]
        + "try:\n    from_onnx(model)\nexcept Exception as error:\n    print(str(error)[:30])",
        "RandomUniformLike",
    ),
}


def test_each_style_is_traced_to_its_property(place):
    for name, (text, _) in STYLES.items():
        place.write(text, f"styles/{name}")
    place.reduce("--check", given="styles")
    found = {name: bucket["signature"] for bucket in place.read("summary.json")["buckets"] for name in bucket["inputs"]}
    for name, (_, words) in STYLES.items():
        assert words in found[name]


def test_twenty_correct_scripts_have_nothing_to_reduce(place):
    place.reduce("--check", given=SAMPLES / "correct", code=1)
    skipped = place.read("summary.json")["skipped"]
    assert len(skipped) == 20
    doubtful = [each["input"] for each in skipped if each["reason"] != "passes"]
    assert doubtful == ["torch_topk_ties.py", "torch_training_dropout.py"]


@pytest.mark.exhaustive
def test_a_printed_difference_ends_in_an_assertion_and_names_its_reference(place):
    place.write(STYLES["printed.py"][0])
    place.reduce()
    assert "AssertionError" in place.plain(place.repro).stderr
    assert "Min(" in place.repro and "Neg" not in place.repro
    assert place.result["origin"] == [{"operator": "Min", "place": "y"}]
    place.reduce("--resume")
    assert place.result["origin"] == [{"operator": "Min", "place": "y"}]
    assert all(
        words in place.read("issue.md") for words in ("onnxruntime", "A second witness", "holds NaN or infinity")
    )


def test_a_result_with_no_assertion_says_so(place):
    place.write(STYLES["printed.py"][0])
    done = place.reduce("--only", "config", degraded=["ending repro.py in an assertion"])
    assert "only with the reducer watching" in done.stdout
    assert "has no check of its own" in place.read("issue.md")


@pytest.mark.exhaustive
def test_a_check_of_the_scripts_own_can_still_pass_where_nothing_is_flattened(place):
    place.write(ONNX + "ok = np.isnan(got[0]) and got[1] == -1\nassert ok")
    place.reduce("--skip", "config")
    assert place.plain(place.repro).returncode == 1
    assert "Min(" in place.repro
    assert "Neg(" in place.repro


def test_a_faulty_reference_is_no_bug_of_tvms(place):
    place.write("""
        import numpy as np, onnx, onnx.reference, tvm
        from tvm.relax.frontend.onnx import from_onnx
        model = onnx.parser.parse_model('''<ir_version: 7, opset_import: ["" : 11]>
        g (float[2,3,4] x) => (float[2,3,4] y) {y = Softmax<axis = 1>(x)}''')
        x = np.ones((2, 3, 4), "float32")
        got = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())["main"](tvm.runtime.tensor(x))
        np.testing.assert_allclose(got.numpy(), onnx.reference.ReferenceEvaluator(model).run(None, {"x": x})[0])
    """)
    assert "ONNX's evaluator, is wrong here" in place.reduce(code=1).stderr


def test_a_check_that_fits_no_property_is_frozen(place):
    place.write("""
        import tvm
        n = tvm.tirx.Var("n", "int64")
        analyzer = tvm.arith.Analyzer() if hasattr(tvm, "arith") else tvm.sym.Analyzer()
        print("unrelated", n + 7)
        print(analyzer.simplify(n + 0))
        claim = n * n >= n
        proved = analyzer.can_prove(claim)
        assert proved
    """, "tvm/crash.py")  # fmt: skip
    place.reduce(given="tvm/crash.py")  # a folder of that name does not make the check TVM's own
    assert "analyzer.can_prove(claim)" in place.repro and "n * n" in place.repro and "n + 7" not in place.repro
    assert "analyzer.simplify(n + 0)" in place.repro  # nothing shows that it leaves the analyzer as it was
    assert "could not judge the script's own check" in place.read("issue.md")


@pytest.mark.exhaustive
def test_every_failure_of_one_model_is_found(place):
    place.write('''
        import onnx
        from tvm.relax.frontend.onnx import from_onnx
        from_onnx(onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        g (float[4] x) => (float[?] z) <int64[1] start = {3}, int64[1] end = {-3}> {
            a = RandomUniformLike(x) b = RandomUniformLike(a) y = Slice(b, start, end) z = Relu(y)}"""))
    ''')
    place.reduce("--keep-going")
    bug, feature = place.read("summary.json")["buckets"]
    assert (bug["cause"]["kind"], bug["places"], bug["origin"]) == ("bug", 1, [{"operator": "Slice", "place": "y"}])
    assert (feature["cause"]["kind"], feature["cause"]["name"], feature["places"]) == (
        "unsupported",
        "RandomUniformLike",
        2,
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("sample", "release", "fixed_in"),
    [
        ("te_adaptive_pool.py", "0.26", "0.27"),
        ("onnx_constant_max.py", "0.26", "0.27"),
        ("torch_round_half.py", "0.26", "0.27"),
        ("onnx_squeeze_axes.py", "0.25", "0.26"),
        ("relax_empty_product.py", "0.25", "0.26"),
    ],
)
def test_a_result_passes_once_its_bug_is_fixed(place, sample, release, fixed_in):
    place.python = python_with(release)
    place.reduce(given=SAMPLES / "fixed" / sample)
    assert place.plain(place.repro).returncode == 1
    place.python = python_with(fixed_in)
    assert place.plain(place.repro).returncode == 0
