"""A changed script is a workaround only if it is right for every input of its model. Each script here exits with 0."""

import sys

import pytest

from reducer.experiments import soundness
from reducer.inputs import reading
from reducer.judging import outcome as outcomes
from reducer.judging.purposes import Purpose
from reducer.judging.verdict import Answer
from reducer.options import Options
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits, Runner, Setting

pytestmark = pytest.mark.xdist_group("soundness")

IN_ONNX = """
import copy, numpy as np, onnx, tvm
from tvm.relax.frontend.onnx import from_onnx
model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]> g {graph}')
importer = tvm.relax.frontend.onnx.onnx_frontend.ONNXGraphImporter
def changed(self, graph, opset, plain=importer.from_onnx):
    graph = copy.deepcopy(graph)
    {change}
    return plain(self, graph, opset)
importer.from_onnx = changed
machine = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model{options}), "llvm"), tvm.cpu())
machine["main"](*map(tvm.runtime.tensor, [{inputs}]))
"""
KERNEL = """
import tvm
from tvm.script import tirx as T

@T.prim_func(s_tir=True)
def rotate(A: T.Buffer((64,), "float32"), B: T.Buffer((64,), "float32")):
    for tx in T.thread_binding(64, "threadIdx.x"):
        S = T.alloc_buffer((64,), "float32", scope="shared")
        S[tx] = A[tx]
        B[tx] = S[(tx + 33) % 64]

@T.prim_func(s_tir=True)
def double(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in range(8):
        B[i] = A[i] * T.float32(2)

with tvm.transform.PassContext(disabled_pass=["{name}"]):
    {builds}
"""
FOR_CPU, FOR_GPU = 'tvm.compile(double, "llvm")', 'tvm.compile(rotate, {"kind": "cuda", "arch": "sm_80"})'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("soundness") / "script.py"
    path.write_text("import tvm\n")
    with Interpreter(sys.executable, 1, ("numpy", "onnx", "torch", "tvm")) as interpreter:
        runner = Runner(interpreter, reading.read(path), Options(python=sys.executable))

        def run(text, **watch):
            watching = Purpose.TRY_WORKAROUND.watch(**watch)
            outcome = outcomes.read(runner.run(text, Setting(mode="fork"), watching, Limits(300)))
            assert not outcome.code and not outcome.failures, outcome.summary
            return outcome

        yield run


def judged(run, graph, inputs, change, options=""):
    """The script has TVM import a changed copy of its model, as a wrong converter would."""
    outcome = run(IN_ONNX.format(graph=graph, inputs=inputs, change=change, options=options))
    assert outcome.agrees  # so the script's own inputs do not tell
    return soundness.of_the_model(outcome)


def test_a_change_has_to_hold_for_other_values(run):
    graph = "(int32[4] x, int32[4] y) => (int32[4] z) {z = Mul(x, y)}"
    verdict = judged(run, graph, "*np.ones((2, 4), 'int32')", "graph.node[0].op_type = 'Max'")
    assert (verdict.answer, "for other values" in verdict.reason) == (Answer.INVALID, True)


@pytest.mark.parametrize(
    ("options", "answer"), [("", Answer.INVALID), (", shape_dict={'x': [4]}", Answer.PASSES)], ids=["dynamic", "given"]
)
def test_a_dynamic_model_has_to_take_a_second_size(run, options, answer):
    change = "graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4"
    verdict = judged(run, "(float[N] x) => (float[N] y) {y = Relu(x)}", "np.ones(4, 'float32')", change, options)
    assert verdict.answer is answer, verdict.reason
    assert verdict.passes or "second size" in verdict.reason


@pytest.mark.parametrize(
    ("name", "builds", "answer"),
    [
        ("s_tir.ThreadSync", FOR_CPU, Answer.PASSES),
        ("s_tir.ThreadSync", f"{FOR_CPU}; {FOR_GPU}", Answer.UNCHECKED),
        ("tirx.CommonSubexprElim", FOR_GPU, Answer.PASSES),
    ],
    ids=["a run agrees", "another target needs it", "an option turns it off"],
)
def test_a_disabled_pass_has_to_be_optional(run, name, builds, answer):
    outcome = run(KERNEL.format(name=name, builds=builds), lacks_pass=name)
    assert soundness.without_pass(outcome, name, is_the_builds=True).answer is answer
