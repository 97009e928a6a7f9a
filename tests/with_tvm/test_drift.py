"""Candidates that fail in a way that looks the same, and must be rejected."""

from dataclasses import replace

import pytest
from support.releases import python_with

from reducer.inputs import imports, reading
from reducer.judging.judge import ALONE
from reducer.judging.shrinking import Shrinking
from reducer.options import Options
from reducer.pipeline import observe, pin
from reducer.pipeline.flatten import flatten
from reducer.running.interpreter import Interpreter
from reducer.running.job import Cancel
from reducer.running.runner import Runner
from strategies.registry import STRATEGIES

pytestmark = pytest.mark.xdist_group("drift")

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
OTHER_POOL = "torch.nn.functional.avg_pool3d({}, 1, divisor_override=8)"
BOTH = OTHER_POOL.format(POOL)
RAMP = "torch.arange(1.0, 65).reshape(1, 1, 8, 8)"


def wrong(operators=BOTH, values=RAMP, expected="model(x).numpy()", rtol=1e-9):
    return WRONG.format(operators=operators, values=values, expected=expected, rtol=rtol)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    (path := tmp_path_factory.mktemp("drift") / "crash.py").write_text(wrong())
    given, options = reading.read(path), Options(python_with("0.27"), 1)
    with Interpreter(options.python, 2, imports.libraries(given)) as interpreter:
        yield observe.establish(Runner(interpreter, given, options)).judge


def test_the_operator_alone_is_accepted(judge):
    assert judge.test(wrong(POOL, "torch.ones(1, 1, 2, 2)"), "", Cancel())


TEMPTING = {
    "unrelated values": wrong("x * 2", expected="x.numpy()"),
    "another input": wrong("x * 2", expected="model(x + 1).numpy()"),
    "shape mismatch": wrong(expected="x.numpy()"),
    "NaN of our making": wrong(f"torch.log({POOL} - 3)", "torch.ones(1, 1, 2, 2)"),
    "rounding": wrong("torch.softmax(torch.sin(x), -1).sum(2)"),
    "other tolerances": wrong(rtol=0),
}


@pytest.mark.parametrize("drift", TEMPTING)
def test_a_tempting_candidate_is_rejected(judge, drift):
    assert "Not equal to tolerance" in judge.run(TEMPTING[drift]).output
    assert judge.test(TEMPTING[drift], "", Cancel()) is None


def test_another_operators_bug_is_rejected(judge):
    judge = judge.sibling(ALONE)
    start = flatten(judge, judge.reproduce(wrong(), replace(judge.watch, observe=True)))
    tempting = wrong(OTHER_POOL.format("x * 1"))
    assert judge.failure(judge.run(tempting))
    pinned = pin.pin(Shrinking(judge, STRATEGIES, None, lambda _: None), start)
    assert "avg_pool2d" in pinned.text and "avg_pool3d" not in pinned.text
    assert judge.test(tempting, "", Cancel()) is None


def test_a_model_that_fails_in_eager_pytorch_does_not_count(judge):
    assert "RuntimeError" in judge.run(wrong(f"{POOL} @ x")).invalid
