"""Candidates that fail in a way that looks the same, and must be rejected."""

import contextlib
import signal

import pytest
from support.commands import wait_for
from support.releases import python_with

from reducer.cancel import Cancel
from reducer.inputs import imports, reading
from reducer.judging.requirements import Candidate
from reducer.options import Options
from reducer.pipeline import observe
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner
from strategies.core.script import Script

WRONG = """
import numpy as np
import torch
import tvm
from tvm.relax.frontend.torch import from_exported_program

class Model(torch.nn.Module):
    def forward(self, x):
        return {operators}

model, x = Model(), {values}
mod = from_exported_program(torch.export.export(model, (x,)))
vm = tvm.relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
actual = vm["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
np.testing.assert_allclose(actual, {expected}, rtol={rtol})
"""
POOL = "torch.nn.functional.avg_pool2d(x, 2, divisor_override=1)"
BOTH = f"torch.nn.functional.avg_pool3d({POOL}, 1, divisor_override=8)"
RAMP = "torch.arange(1.0, 65).reshape(1, 1, 8, 8)"
RELAX = """
import numpy as np
import tvm
from tvm.script import ir as I, relax as R
@I.ir_module
class Module:
    @R.function
    def main(x: {0}, y: {0}):
        return {1}
executable = tvm.compile(Module, "llvm")
"""
DYNAMIC = """
import torch
import tvm
from tvm.relax.frontend.torch import from_exported_program
class Model(torch.nn.Module):
    def forward(self, x, y):
        return {}
args, shapes = (torch.ones(2), torch.ones(4)), ({{0: torch.export.Dim.AUTO}}, None)
tvm.compile(from_exported_program(torch.export.export(Model(), args, dynamic_shapes=shapes)), "llvm")
"""
RUN = 'tvm.relax.VirtualMachine(executable, tvm.cpu())["main"](*(tvm.runtime.tensor(np.int32([each])) for each in {}))'


def wrong(operators=BOTH, values=RAMP, expected="model(x).numpy()", rtol=1e-9):
    return WRONG.format(operators=operators, values=values, expected=expected, rtol=rtol)


@contextlib.contextmanager
def judge_of(text, folder):
    (path := folder / "crash.py").write_text(text)
    given, options = reading.read(path), Options(python_with("0.27"), 1)
    with Interpreter(options.python, 2, imports.libraries(given)) as interpreter:
        yield observe.observe(Runner(interpreter, given, options)).judge


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    with judge_of(wrong(), tmp_path_factory.mktemp("drift")) as made:
        yield made


TEMPTING = {
    "unrelated values": wrong("x * 2", expected="x.numpy()"),
    "another input": wrong("x * 2", expected="model(x + 1).numpy()"),
    "shape mismatch": wrong(expected="x.numpy()"),
    "NaN of our making": wrong(f"torch.log({POOL} - 3)", "torch.ones(1, 1, 2, 2)"),
    "rounding": wrong("torch.softmax(torch.sin(x), -1).sum(2)"),
    "other tolerances": wrong(rtol=0),
}


@pytest.mark.xdist_group("drift")
class TestAWrongResult:
    def test_the_operator_alone_is_accepted(self, judge):
        assert judge.test(Candidate(Script(wrong(POOL, "torch.ones(1, 1, 2, 2)"))), Cancel()).is_same

    @pytest.mark.parametrize("drift", TEMPTING)
    def test_a_tempting_candidate_is_rejected(self, judge, drift):
        assert "Not equal to tolerance" in judge.run(TEMPTING[drift]).output
        assert not judge.test(Candidate(Script(TEMPTING[drift])), Cancel()).is_same

    def test_a_model_that_fails_in_eager_pytorch_does_not_count(self, judge):
        assert "RuntimeError" in judge.run(wrong(f"{POOL} @ x")).invalid


def test_an_overflow_does_not_become_a_division_by_zero(tmp_path):
    division = RELAX.format('R.Tensor((1,), "int32")', "R.divide(x, y)")
    with judge_of(division + RUN.format((-(2**31), -1)), tmp_path) as judge:
        assert judge.verdict(division + RUN.format((1, 0))).words == "fails differently: it has a zero divisor"


def test_an_operator_that_is_not_legalized_keeps_its_shape(tmp_path):
    call = 'R.nn.conv2d_transpose(x, y, data_layout="NHWC")'
    with judge_of(RELAX.format('R.Tensor((1, 1, 1, 1), "float32")', call), tmp_path) as judge:
        assert "an unknown shape or dtype from a parameter" in judge.verdict(RELAX.format("R.Tensor()", call)).reason


def test_a_dynamic_dimension_does_not_become_one_that_torch_fixes(tmp_path):
    with judge_of(DYNAMIC.format("x + y[: x.size(0)]"), tmp_path) as judge:
        assert (
            judge.verdict(DYNAMIC.format("x + y[:2]")).reason
            == "it has a dynamic dimension that can have only one size"
        )


@pytest.mark.parametrize(
    "way", ["resumed", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("plainly", "not flattened"))]
)
def test_of_two_wrong_operators_the_first_is_delivered(place, way):
    place.write(wrong(values="torch.ones(1, 1, 2, 2)", rtol=1e-3))
    if way == "not flattened":
        place.patch("import reducer.pipeline.flatten as stage\nstage.flattened = lambda *_: 1 / 0")
    if way == "resumed":
        process = place.start()
        wait_for(
            lambda: (place.out / "result.json").exists() and "SameOperator" in str(place.read(".resume/state.json")),
            300,
        )
        process.send_signal(signal.SIGINT)
        place.finish(process, 130)
    place.reduce("--resume", degraded=["flattening"] if way == "not flattened" else [])
    assert "avgpool2d" in place.repro.lower().replace("_", "")
    assert "3d" not in place.repro
    assert [each["what"] for each in place.result["degraded"]] == (["flattening"] if way == "not flattened" else [])
