"""TVM is accused only with proof, and what could not be checked is said."""

import json

TORCH = """
import torch, tvm
from tvm.relax.frontend.torch import from_exported_program
model, x = torch.nn.Linear(2, 2), torch.ones(1, 2)
vm = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(torch.export.export(model, (x,))), "llvm"), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(x.numpy()))[0])
"""
KERNEL = """
import numpy as np, tvm
from tvm import te
a = te.placeholder((4,), "int32")
function = te.create_prim_func([a, te.compute((4,), lambda i: {value}, name="b")])
x, y = (tvm.runtime.tensor(np.int32([1, 2, 3, 40])) for _ in range(2))
"""
RUN = """
vm = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(np.full((2, 2), 1e5, dtype))))
"""
PRODUCT = """
import numpy as np, onnx, tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
model = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["" : 17]>
g (float[2,2] x) => (float[2,2] y) {y = MatMul(x, x)}''')
mod, dtype = from_onnx(model), "float32"
"""
RETYPE = """
mod = relax.transform.UpdateParamType(lambda each: relax.TensorType(each.ty.shape, "float64"))(mod)
dtype = "float64"
"""
RELAX = """
import numpy as np, pytest, tvm
from tvm import relax
from tvm.script import ir as I, relax as R
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32"), i: R.Tensor((1,), "int64")):
        with R.dataflow():
            y = {value}
            R.output(y)
        return y
def run(mod=Module, x=None, index=0, **options):
    vm = relax.VirtualMachine(tvm.compile(mod, "llvm", **options), tvm.cpu())
    return vm["main"](x or tvm.runtime.tensor(np.float32([1, -2, 3, 4])), tvm.runtime.tensor(np.int64([index])))
"""
DOUBLING = RELAX.format(value="R.add(x, x)")
SQUARING = """
@relax.expr_functor.mutator
class Squarer(relax.PyExprMutator):
    def visit_call_(self, call):
        return R.multiply(*call.args)
def square(mod, _context=None):
    mod = mod.clone()
    mod["main"] = Squarer(mod).visit_expr(mod["main"])
    return mod
"""
EAGER = """
import torch, tvm
from torch.nn import functional as F
from tvm.relax.frontend.torch import from_exported_program
torch.manual_seed(0)
class Model(torch.nn.Module):
    factor = 2
    def forward(self, x):
        return {value}
model, x = Model(), {example}
program = torch.export.export(model, (x,))
{between}
vm = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(program), "llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
"""
POOL = """
import numpy as np, onnx, tvm
from tvm.relax.frontend.onnx import from_onnx
model = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["" : 17]>
g (float[1,1,2,2] x) => (float[1,1,?,?] y) {{{body}}}''')
vm = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(np.float32([[[[np.{first}, 2], [3, 4]]]]))))
"""
WITHOUT_RUNTIME = "import sys\nsys.modules['onnxruntime'] = None\n"
WRONG_MIN = "a = Abs(x) c = Constant<value = float {1}>() b = Min(a, c) "


WEIGHTED = """
import numpy as np, torch, tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w = torch.nn.Parameter(torch.rand(2, 2))
    def forward(self, x):
        return torch.add(x @ self.w.T, x, alpha={alpha})
x = torch.rand(2, 2)
mod = from_exported_program(torch.export.export(Model(), (x,)), keep_params_as_input=True)
mod, params = relax.frontend.detach_params(mod)
{passes}
vm = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(x.numpy()), {weights})[0])
"""
# The passes, and the weights as the function then takes them.
REARRANGED = {
    "bound": ("BindParams('main', {mod['main'].params[1]: params['main'][0]})", ""),
    "bundled": ("BundleModelParams()", "params['main']"),
    "lifted": ("LiftTransformParams()", "*vm['main_transform_params'](params['main'])"),
    "in_half": ("ToMixedPrecision()", "*params['main']"),
}
SUM = """
import numpy as np, tvm
from tvm import te
a, k = te.placeholder((1, 8)), te.reduce_axis((0, 6))
s = te.compute((1,), lambda i: te.sum(a[i, k], axis=k), name="S")
sch = tvm.s_tir.Schedule(te.create_prim_func([a, te.compute((1,), lambda i: tvm.tirx.max(s[i], 0.0), name="D")]))
{primitive}
out = tvm.runtime.tensor(np.zeros(1, "float32"))
tvm.compile(sch.mod, "llvm")(tvm.runtime.tensor(np.float32([[-6, 2, 2, 2, 2, 2, 9, 9]])), out)
"""
CALLBACK = """
factor = [1]
tvm.register_global_func("scale", lambda x, out: out.copyfrom(x.numpy() * factor[0]))
run()
factor[0] = 2
"""
CONSTANT = """
import numpy as np, tvm
from tvm import relax
held, builder = tvm.runtime.tensor(np.float32([1, 2])), relax.BlockBuilder()
x = relax.Var("x", relax.TensorType((2,), "float32"))
with builder.function("main", [x]):
    builder.emit_func_output(relax.op.add(x, relax.const(held)))
vm = relax.VirtualMachine(tvm.compile(builder.get(), "llvm"), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(np.float32([1, 2]))))
held.copyfrom(np.float32([5, 5]))
"""


def rearranged(name, alpha, change=""):
    made, weights = REARRANGED[name]
    return WEIGHTED.format(alpha=alpha, passes=f"{change}\nmod = relax.transform.{made}(mod)", weights=weights)


def eager(value, example, between=""):
    return EAGER.format(value=value, example=example, between=between)


# Each with words of the reason why an output could not be checked; or with none, where all were.
INNOCENT = {
    "overflow_in_half": (PRODUCT + "mod = relax.transform.ToMixedPrecision()(mod)" + RUN, ""),
    "retyped": (PRODUCT + RETYPE + RUN, ""),
    "weights_changed_afterwards": (TORCH + "model.weight.data += 1", ""),
    "weights_changed_between": (
        TORCH.replace("print(", "model.weight.data += 1\nprint("),
        "changed the model's weights",
    ),
    "model_changed_after_export": (
        eager("x * self.factor", "torch.ones(2)", "model.factor = 3"),
        "references disagree",
    ),
    "in_place": (KERNEL.format(value="a[i] + 1") + "tvm.compile(function, 'llvm')(x, x)", "given twice"),
    "wide_shift": (KERNEL.format(value="a[i] << a[i]") + "tvm.compile(function, 'llvm')(x, y)", "a shift"),
    "overflow": (KERNEL.format(value="a[i] * 2**30 // 4") + "tvm.compile(function, 'llvm')(x, y)", "overflow"),
    "trace": (
        KERNEL.format(value="a[i]") + "sch = tvm.s_tir.Schedule(function)\n"
        "sch.split(sch.get_loops('b')[0], [2, 2])\nassert len(sch.trace.insts) == 3",
        "",
    ),
    "own_pass_with_a_known_name": (
        DOUBLING + SQUARING + "run(tvm.transform.module_pass(square, 0, 'FoldConstant')(Module))",
        "",
    ),
    "own_pass_in_a_pipeline": (
        DOUBLING + SQUARING + "own = tvm.transform.module_pass(square, 0)\n"
        "run(relax_pipeline=tvm.transform.Sequential([own, relax.get_pipeline('default_build')]))",
        "",
    ),
    "function_as_pipeline": (
        DOUBLING + SQUARING + "run(relax_pipeline=lambda mod: relax.get_pipeline('default_build')(square(mod)))",
        "a function as its pipeline",
    ),
    "own_legalization": (
        DOUBLING + "rules = {'relax.add': lambda builder, call: builder.call_te(tvm.topi.multiply, *call.args)}\n"
        "run(relax.transform.LegalizeOps(rules)(Module))",
        "",
    ),
    "tied_zeros": (eager("torch.topk(F.relu(x), 3)[1]", "-torch.arange(1.0, 9)"), "a tie"),
    "long_half_sum": (eager("x.sum(1)", "torch.ones(2, 5000).half()"), "a sum of 5000 terms"),
    "faulty_evaluator": (
        WITHOUT_RUNTIME + POOL.format(body="y = MaxPool<kernel_shape = [2, 2], pads = [0, 0, 1, 1]>(x)", first="e"),
        "references disagree",
    ),
    "one_witness": (
        WITHOUT_RUNTIME + POOL.format(body=WRONG_MIN + 'y = Einsum<equation = "abcd->abdc">(b)', first="nan"),
        "Install onnxruntime",
    ),
    **{name: (rearranged(name, alpha=1), "") for name in REARRANGED},
    "split_unguarded": (SUM.format(primitive="sch.split(sch.get_loops('S')[1], [None, 4], True, True)"), ""),
    "clipped_partial_sums": (SUM.format(primitive="sch.fuse_reduction_epilogue('S', 'D')"), ""),
    "training_fixed_for_inference": (
        eager("F.batch_norm(x, torch.zeros(2), torch.ones(2), training=True)", "torch.rand(3, 2, 2, 2)").replace(
            "from_exported_program(program)",
            "tvm.relax.transform.DecomposeOpsForInference()(from_exported_program(program))",
        ),
        "",
    ),
    "callback": (
        RELAX.format(value='R.call_dps_packed("scale", (x,), R.Tensor((4,), "float32"))') + CALLBACK,
        "calls `scale`",
    ),
    "constant_changed_later": (CONSTANT, "changed a constant"),
    "large_terms_that_cancel": (eager("(x - x.mean(1, True)).cumsum(1)", "torch.randn(8, 512) * 1e6"), ""),
    "half_sums": (eager("(x * x.flip(0)).sum(1)", "torch.randn(256, 64).half() * 4"), ""),
    "demanded_error": (
        DOUBLING + "with pytest.raises(Exception) as caught:\n    run(index=[0])\nprint(caught.value)",
        "",
    ),
    "capability_probe": (
        DOUBLING + "try:\n    run(index=[0])\n    takes_matrices = True\nexcept Exception as error:\n"
        "    print('only vectors:', error)\n    takes_matrices = False\nrun()",
        "",
    ),
}
ADDING = "torch.add(x, x.flip(1), alpha=2)"  # the importer drops `alpha`
GUILTY = {
    "half_and_wide": eager(ADDING, "torch.rand(1, 300).half()"),
    "class_index": eager(f"{ADDING}.argmax(1)", "torch.randn(16, 8)"),
    "one_of_many_runs": eager(ADDING, "torch.zeros(1, 2)")
    + "for n in range(60):\n    vm['main'](tvm.runtime.tensor(torch.tensor([[n == 30, -0.0 * n]]).float().numpy()))",
    "integer_product": eager("x @ x", "torch.ones(2, 2, dtype=torch.int32)"),
    "dtype_under_a_check": eager("x @ x", "torch.ones(2, 2, dtype=torch.int32)")
    + "import numpy as np\nnp.testing.assert_allclose(got, model(x).numpy())",
    "beside_a_mask": eager(f"{ADDING}.masked_fill(x > 0.7, -1e9)", "torch.rand(2, 8)"),
    "two_runs_agree": eager(ADDING, "torch.rand(2, 2)")
    + "import numpy as np\nassert np.array_equal(got, vm['main'](tvm.runtime.tensor(x.numpy()))[0].numpy())",
    "loose_check": eager(ADDING, "torch.rand(2, 2)")
    + "import numpy as np\nnp.testing.assert_allclose(got, model(x).numpy(), atol=10)",
    **{f"{name}_after_a_fault": rearranged(name, alpha=3) for name in REARRANGED},
    "compiled": "import torch\nfrom tvm.relax.frontend.torch import relax_dynamo\n"
    f"print(torch.compile(lambda x: {ADDING}, backend=relax_dynamo())(torch.rand(2, 3)))",
    "two_witnesses": POOL.format(body=WRONG_MIN + 'y = Einsum<equation = "abcd->abdc">(b)', first="nan"),
    "torch_as_witness": WITHOUT_RUNTIME + POOL.format(body=WRONG_MIN + "y = LeakyRelu(b)", first="nan"),
    "reported_error": DOUBLING + "try:\n    run(index=[0])\nexcept Exception as error:\n    print(error)\nrun()",
}


def test_a_correct_script_is_never_accused(place):
    for name, (text, _) in INNOCENT.items():
        place.write(text, f"innocent/{name}.py")
    place.reduce("--check", given="innocent", code=1)
    for skipped in place.read("summary.json")["skipped"]:
        words, reasons = INNOCENT[skipped["input"][:-3]][1], [each["why"] for each in skipped["unchecked"]]
        assert (skipped["reason"] == "passes") == (not words), skipped
        assert words in "".join(reasons), skipped


def test_a_plain_fault_is_found(place):
    for name, text in GUILTY.items():
        place.write(text, f"guilty/{name}.py")
    place.reduce("--check", given="guilty")
    summary = place.read("summary.json")
    assert summary["skipped"] == []
    kinds = {name: bucket["failure"]["kind"] for bucket in summary["buckets"] for name in bucket["inputs"]}
    assert [name for name, kind in kinds.items() if kind != "mismatch"] == ["reported_error.py"]


def test_a_fault_before_an_untrusted_step_is_reduced_without_that_step(place):
    place.write(rearranged("in_half", alpha=3))
    place.reduce()
    assert "alpha" in place.repro
    assert "ToMixedPrecision" not in place.repro
    assert "AssertionError" in place.plain(place.repro).stderr


def test_a_wrong_dtype_ends_in_an_assertion_of_the_right_one(place):
    place.write(GUILTY["integer_product"])
    place.reduce()
    assert place.repro.endswith('.dtype == "int32"\n')
    assert "AssertionError" in place.plain(place.repro).stderr
    assert place.plain(place.read("passing.py")).returncode == 0


def test_nothing_to_reduce_says_what_was_compared(place):
    place.write(DOUBLING + SQUARING + "run()\nrun(relax_pipeline=lambda mod: relax.get_pipeline('default_build')(mod))")
    done = place.reduce("--json", code=1)
    assert "compared with a reference: 1 of 2." in done.stderr
    assert "passes" not in done.stderr
    assert [each["what"] for each in json.loads(done.stdout)["unchecked"]] == ["output 0 of `main`"]


def test_an_unstable_answer_is_no_bug_even_where_the_script_checks_it(place):
    text = eager("torch.round(x @ x.T * 3000).to(torch.int32)", "torch.randn(96, 256)")
    place.write(text + "import numpy as np\nnp.testing.assert_array_equal(got, model(x).numpy())")
    assert "the answer is unstable" in place.reduce("--check", code=1).stderr
