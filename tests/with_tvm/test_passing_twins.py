"""Each result comes with a twin that passes, and keeps the input's cures."""

import subprocess
import sys

import pytest
from support.releases import SAMPLES, python_with

from strategies.changes import distance

EXPORT = """
import os, tempfile
import tvm
from tvm import te
a = te.placeholder((8,), name="a")
floor = tvm.tirx.const(float("-inf"), "float32")
b = te.compute((8,), lambda i: te.if_then_else(a[i] > 0, a[i], floor), name="b")
with tempfile.TemporaryDirectory() as folder:
    tvm.compile(te.create_prim_func([a, b]), "c").export_library(os.path.join(folder, "kernel.so"))
"""
DTYPE = """
import numpy as np, onnx, pytest, tvm
from tvm.relax.frontend.onnx import from_onnx

@pytest.mark.parametrize("size", [4, 6])
def test_indices(size):
    model = onnx.parser.parse_model(f'''<ir_version: 9, opset_import: ["" : 17]>
    g (float[{size}] x) => (int64[2] places) <int64[1] k = {{2}}> {{a = Neg(x) values, places = TopK(a, k)}}''')
    vm = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
    vm.set_input("main", np.arange(size, dtype="float32"))
    vm.invoke_stateful("main")
    assert vm.get_outputs("main").numpy().dtype == "int64"
"""
SOURCE = """
import tvm
from tvm import te

def test_no_double():
    a = te.placeholder((16, 4), "float64", name="a")
    b = te.compute((16, 4), lambda i, j: a[i, j] * 2 + 1, name="b")
    c = te.compute((16, 4), lambda i, j: b[i, j] - a[i, j], name="c")
    built = tvm.tirx.build(te.create_prim_func([a, c]), target="c")
    source = built.inspect_source()
    assert "((double*)" not in source
"""
RULE = """
import tvm
from tvm import te
from tvm.s_tir import dlight

a = te.placeholder((4,), name="a")
function = te.create_prim_func([a, te.compute((4,), lambda i: a[i] + 1, name="b")])
sch = dlight.gpu.Fallback().apply(function, tvm.target.Target("webgpu"), False)
sch.split(sch.get_loops("b")[0], [1, 1, -5])
"""


def run_tests(place):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_repro.py"]
    return subprocess.run(command, cwd=place.out, capture_output=True, text=True).stdout.splitlines()[-1]


def test_the_twin_passes_and_is_the_control_of_the_regression_test(place):
    place.write(EXPORT)
    done = place.reduce()
    twin = place.read("passing.py")
    assert "was not declared" in place.plain(place.repro).stderr
    assert (place.plain(twin).returncode, "export_library" in twin) == (0, True)
    assert 0 < distance.between(place.repro, twin) <= 16
    assert place.result["twin"] in done.stdout
    assert "```diff" in place.read("issue.md")
    assert run_tests(place).startswith("1 failed, 1 passed")


def test_a_check_of_generated_source_shrinks_to_a_plain_script(place):
    place.write(SOURCE)
    place.reduce()
    assert "pytest" not in place.repro
    assert place.repro.count("te.compute") <= 1
    assert "AssertionError" in place.plain(place.repro).stderr
    assert place.plain(place.read("passing.py")).returncode == 0


@pytest.mark.exhaustive
def test_tvms_own_calls_are_not_written_as_the_scripts(place):
    place.write(RULE)
    place.reduce()
    assert not [name for name in ("fuse", "bind", "reorder") if f".{name}(" in place.repro]


COUNT = """
import tvm
from tvm.script import ir as I, relax as R
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        a = R.exp(x)
        b = R.exp(a)
        return b
print("unrelated")
after = tvm.relax.transform.LegalizeOps()(Module)
kernels = [each for each in after.functions.values() if isinstance(each, tvm.tirx.PrimFunc)]
assert len(kernels) == 2
"""


@pytest.mark.exhaustive
def test_a_program_stays_where_the_same_output_would_be_right_for_a_smaller_one(place):
    place.write(COUNT)
    place.reduce()
    assert (place.repro.count("R.exp("), "unrelated" in place.repro) == (2, False)


def test_the_input_has_to_pass_on_the_good_build(place):
    place.write(EXPORT)
    assert "has to pass under --good" in place.reduce("--good", sys.executable, code=1).stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_given_the_fix", [False, True])
def test_an_assert_on_a_dtype_becomes_one_operator_that_the_fix_cures(place, is_given_the_fix):
    place.python = python_with("0.25")
    place.write(DTYPE)
    place.reduce(*(["--good", python_with("0.26")] if is_given_the_fix else []))
    assert "Neg" not in place.repro
    assert place.plain(place.repro).returncode == 1
    place.python = python_with("0.26")
    assert place.plain(place.repro).returncode == 0


@pytest.mark.exhaustive
def test_an_input_that_is_out_of_date_on_the_good_build_is_judged_by_its_flattened_script(place):
    place.python = python_with("0.25")
    sample = (SAMPLES / "fixed" / "onnx_squeeze_axes.py").read_text()
    place.write(f"import tvm.relax\nprint(tvm.relax.Var('x').name_hint)\n{sample}")
    assert "out of date under --good" in place.reduce("--good", python_with("0.26")).stderr
    assert place.plain(place.repro).returncode == 1
    place.python = python_with("0.26")
    assert place.plain(place.repro).returncode == 0
