"""A machine with a GPU, mocked as far as the sources of torch and TVM say how it behaves."""

import pytest

MODEL = """
import numpy, torch, tvm
from tvm.relax.frontend.torch import from_exported_program

class Model(torch.nn.Module):
    def forward(self, x):
        return torch.sin(x)

x = torch.ones(2)
built = tvm.compile(from_exported_program(torch.export.export(Model(), (x,))), "llvm")
"""
RUN = """
result = tvm.relax.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(x.numpy()))[0]
"""
# `preserve_rng_state` asks for the random state of a GPU that is available, which starts CUDA.
SEES_A_GPU = """
import os, sys, torch, torch._dynamo
started = []
def get_rng_state(device="cuda"):
    started.append(os.getpid())
    assert started[0] == os.getpid(), "Cannot re-initialize CUDA in forked subprocess"
    return torch.zeros(16, dtype=torch.uint8)
torch.cuda.is_available = lambda: sys._getframe(1).f_code.co_name == "preserve_rng_state"
torch.cuda.get_rng_state, torch.cuda.set_rng_state = get_rng_state, lambda *_: None
"""
# From here on each wait and each copy fails, with an error that comes from within TVM.
FAULTS = """
def fail(*_):
    tvm.get_global_func("an illegal memory access was encountered")
type(tvm.cpu()).sync = fail
"""
# The run's device has another name, and its sine is off by 30 units in the last place.
FAST_MATH = """
import tvm.relax, tvm.topi
def fast_sine(builder, call):
    return builder.call_te(lambda x: tvm.topi.sin(x) * 1.000004, call.args[0])
tvm.ir.register_op_attr("relax.sin", "FLegalize", fast_sine, level=11)
type(tvm.cpu()).__str__ = lambda _: "cuda:0"
"""


def test_warming_does_not_start_cuda(place):
    place.environment["PYTHONPATH"] = str(place.write(SEES_A_GPU, "site/gpu.py").parent)
    place.write(f"import gpu\n{MODEL}\ntvm.get_global_func('none')")
    done = place.reduce("--check")
    assert "ValueError" in done.stdout
    assert "Preloading changes" not in done.stderr


def test_a_kernels_fault_belongs_to_its_run(place):
    place.write(f"{MODEL}{FAULTS}{RUN}tvm.cpu().sync()")
    assert "ValueError at run time" in place.reduce("--check").stdout


def test_a_fault_that_the_script_never_meets_is_no_pass(place):
    place.write(f"{MODEL}{FAULTS}{RUN}")
    assert "the device reported a fault" in place.reduce("--check", code=1).stderr


@pytest.mark.parametrize(
    ("expected", "is_rounding"),
    [("torch.sin(x)", True), ("torch.sin(x) * 1.001", True), ("torch.sin(x) * 1.1", False)],
    ids=["fast math", "TF32", "too far"],
)
def test_a_gpus_approximations_are_rounding(place, expected, is_rounding):
    check = f"numpy.testing.assert_allclose(result.numpy(), ({expected}).numpy())"
    place.write(FAST_MATH + MODEL + RUN + check)
    done = place.reduce("--check", code=int(is_rounding))
    assert ("the difference is rounding" in done.stderr) == is_rounding
    assert ("values differ" in done.stdout) != is_rounding


def test_the_reference_does_not_use_tf32(place):
    model = MODEL.replace("torch.sin(x)", "x + (is_run and torch.backends.cudnn.conv.fp32_precision == 'tf32')")
    place.write(f"is_run = False\n{model}{RUN}is_run, torch.cuda.is_initialized = True, lambda: True")
    assert "compared with a reference: 1 of 1" in place.reduce("--check", code=1).stderr
