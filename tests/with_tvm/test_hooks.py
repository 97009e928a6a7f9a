"""A hook changes nothing about what it wraps."""

import subprocess

import pytest
from support.commands import WITHOUT_OVERLAYS
from support.releases import python_with

from reducer.probe import boot

SIGNATURES = """
import importlib, inspect, runpy, sys
runpy.run_path(sys.argv[1])["load_packages"]()
importlib.import_module("_tvm_reduce_probe.hooks.installation").install()
import numpy.testing, torch.export, torch.fx, torch.testing, tvm.testing, tvm.script
import tvm.relax.frontend.onnx, tvm.relax.frontend.torch
patching = importlib.import_module("_tvm_reduce_probe.patching")
assert not patching.failures, patching.failures
for wrapper in patching.wrappers:
    assert inspect.signature(wrapper) == inspect.signature(wrapper.__wrapped__), wrapper
    print(wrapper.__name__)
"""
BY_KEYWORD = """
import numpy as np, onnx, torch, tvm, tvm.testing
from tvm import relax, te
from tvm.relax.frontend.onnx import from_onnx
from tvm.relax.frontend.torch import from_exported_program, from_fx

x = np.ones(2, "float32")
from_fx(model=torch.fx.symbolic_trace(root=torch.nn.Sequential(torch.nn.ReLU())), input_info=[((2,), "float32")])
from_onnx(model=onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]> g (int8 x) => (int8 y) {y=Abs(x)}'))
mod = from_exported_program(exported_program=torch.export.export(mod=torch.nn.ReLU(), args=(torch.ones(2),)))
mod, _ = relax.frontend.detach_params(mod=mod)
with tvm.transform.PassContext(opt_level=3, instruments=[]) as context:
    context.override_instruments(instruments=[])
    mod = relax.transform.LegalizeOps(enable_warning=False)(mod=mod)
assert relax.analysis.check_well_formed(obj=mod)
tvm.ir.assert_structural_equal(lhs=mod, rhs=tvm.script.from_source(program=mod.script(show_meta=False)))
tvm.compile(mod=mod, target="llvm").export_library(file_name="model.so")
vm = relax.VirtualMachine(rt_mod=tvm.runtime.load_module(path="model.so"), device=tvm.cpu())
vm.set_input(func_name="main", input=tvm.runtime.tensor(x))
vm.invoke_stateful(func_name="main")
vm.save_function("main", saved_name="saved", input=tvm.runtime.tensor(x))
vm.time_evaluator(func_name="saved", dev=tvm.cpu(), number=1)()
np.testing.assert_allclose(actual=vm["saved"]()[0].numpy(), desired=x)
a = te.placeholder((4,))
sch = tvm.s_tir.Schedule(mod=te.create_prim_func([a, te.compute((4,), lambda i: a[i], name="b")]))
sch.split(loop=sch.get_loops(block="b")[0], factors=[2, 2])
tvm.compile(sch.mod, "llvm").jit(force_recompile=True).get_function(name="main")
"""


@pytest.mark.parametrize("release", ["0.21", "0.27"])
def test_every_hook_has_the_signature_of_its_target(release):
    done = subprocess.run([python_with(release), "-c", SIGNATURES, boot.__file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"export", "compile", "from_onnx", "get_function", "set_input", "__call__", "split"} <= set(
        done.stdout.split()
    )


def test_every_hook_takes_its_arguments_by_keyword(place):
    place.write(BY_KEYWORD)
    assert place.reduce("--check", code=1).stderr.endswith("compared with a reference: 2 of 2.\n")


AS_BY_HAND = """
import tvm
from tvm import relax

source = "@I.ir_module\\nclass M:\\n  @R.function\\n  def main(x: R.Tensor((2,), 'float32')):\\n    return x"
built = tvm.compile(tvm.script.from_source(source), "llvm")
built.export_library({library!r})
main = relax.VirtualMachine(tvm.runtime.load_module({library!r}), tvm.cpu())["main"]
assert isinstance(main, type(tvm.get_global_func("vm.builtin.copy")))
tvm.register_global_func("test.main", main)
tvm.get_global_func("test.main")(tvm.runtime.empty((2,), "float32"))
"""


def test_without_overlays_a_library_is_exported_privately_and_its_functions_are_tvms_own(place, tmp_path):
    place.patch(WITHOUT_OVERLAYS)
    place.write(AS_BY_HAND.format(library=str(tmp_path / "model.so")))
    assert "there is nothing to reduce" in place.reduce("--check", code=1).stderr
    assert not (tmp_path / "model.so").exists()
