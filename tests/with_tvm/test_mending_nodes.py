"""Each faulty node gets the first means under which it is right, and the whole is then right for other inputs too."""

import sys

import pytest

from reducer.experiments.mends import Mender
from reducer.inputs import reading
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.purposes import Purpose
from reducer.judging.verdict import Answer, Verdict
from reducer.options import Options
from reducer.pipeline.first_look import first_look
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits, Runner

pytestmark = pytest.mark.xdist_group("mending")

IN_TORCH = """
import torch, tvm
from tvm.relax.frontend.torch import from_exported_program
class Model(torch.nn.Module):
    def forward(self, x, y):
        return {result}
program = torch.export.export(Model(), ({inputs}), dynamic_shapes={dynamic})
machine = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(program), "llvm"), tvm.cpu())
machine["main"](*(tvm.runtime.tensor(each.numpy()) for each in program.example_inputs[0]))
"""
IN_ONNX = """
import onnx
from tvm.relax.frontend.onnx import from_onnx
from_onnx(onnx.parser.parse_model(\'''<ir_version: 9, opset_import: ["" : 18]> g {graph}\'''))
"""
ROWS = "[{0: torch.export.Dim.AUTO}, None]"


@pytest.fixture(scope="module")
def interpreter():
    with Interpreter(sys.executable, 2, ("numpy", "onnx", "torch", "tvm")) as started:
        yield started


@pytest.fixture
def mend(interpreter, tmp_path, monkeypatch):
    # A fresh process costs more than all the rest, and test_mended_models.py has it.
    monkeypatch.setattr(Judge, "plain_verdict", lambda *_: Verdict(Answer.PASSES))

    def mend(text):
        (tmp_path / "script.py").write_text(text)
        runner = Runner(interpreter, reading.read(tmp_path / "script.py"), Options(python=sys.executable))
        seen = first_look(runner, Purpose.CHECK, Limits(), lambda _: True)
        step = next(Mender(Judge(runner, Criterion(seen.failure), seen.outcome), seen.outcome).attempts())
        assert step.row.verdict.passes, step.row.verdict.words
        return step

    return mend


def table_of(step):
    lines = step.row.change.text.partition("def mends():")[2].partition("}")[0].splitlines()
    return dict(line.strip(" ,").replace('"', "").rsplit(": ", 1) for line in lines if line.strip().startswith('"'))


def test_only_the_faulty_form_of_an_operator_is_touched(mend):
    inputs = "torch.ones(3), torch.ones(3, dtype=torch.uint8)"
    step = mend(IN_TORCH.format(result="x * 2, y * 0.5, torch.add(x, y, alpha=2)", inputs=inputs, dynamic=None))
    assert table_of(step) == {"mul.Tensor(uint8, ...)": "promoted", "add.Tensor": "decomposed"}
    assert "# The importer gives uint8 for `mul`, where PyTorch gives float32." in step.row.change.text


def test_a_dynamic_model_stays_dynamic_in_tvm_and_outside(mend):
    result = "x[-1], x.unfold(0, 2, 1), torch.histc(x, 4), torch.view_as_real(torch.fft.fft(y))"
    step = mend(IN_TORCH.format(result=result, inputs="torch.rand(4, 3), torch.rand(4)", dynamic=ROWS))
    assert {each.operator for each in step.mends if not each.library} >= {"select", "unfold"}
    assert "histc" in {each.operator for each in step.mends if each.library == "PyTorch"}
    assert all(each.cut.endswith(".pt2") for each in step.mends)


def test_a_fault_that_the_scripts_own_values_hide_is_mended_too(mend):
    step = mend(
        IN_TORCH.format(result="torch.lgamma(y), x * 0.5", inputs="torch.zeros(2).long(), torch.ones(2)", dynamic=None)
    )
    assert [each.operator for each in step.mends] == ["lgamma", "mul"]


def test_more_precision_within_the_model_is_left_alone(mend):
    inputs = "torch.ones(2, 2).half(), torch.ones(2, 2).half()"
    step = mend(IN_TORCH.format(result="torch.mm(torch.mm(x, y), y.float().half()),", inputs=inputs, dynamic=None))
    assert [(each.operator, each.nodes) for each in step.mends] == [("mm", 1)]  # the last, which is the output


def test_an_onnx_model_gets_function_bodies_broadcasts_and_calls(mend):
    graph = """(float[2, 2] x, float[N] p, float[M] q) => (float[2, 2] y, float d, int64 k) <int64 zero = {0}> {
        y = Celu<alpha = 2.0>(x) d = Det(x) r = Mul(p, q) s = Shape(r) k = Gather(s, zero)}"""
    step = mend(IN_ONNX.format(graph=graph))
    assert table_of(step) == {"y": "by_its_body", "d": "in_onnxruntime", "r": "broadcast"}


def test_a_size_that_depends_on_data_is_not_taken_for_a_fixed_one(mend):
    graph = "(float[2, 2] x) => (float[?] y) {d = Det(x) s = Mul(x, d) u = Unique(s) y = Celu(u)}"
    stated = mend(IN_ONNX.format(graph=graph)).row.change.text.partition("def stated_types")[2]
    assert '"y": ("float32", [None])' in stated or '"y": ("float32", [("u", 0)])' in stated
