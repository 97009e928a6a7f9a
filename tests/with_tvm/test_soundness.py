"""A changed script is a workaround only if it is right for every input of its model. Each script here exits with 0."""

import subprocess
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
from strategies.changes.repairs import attributes, casts, mending, static_shapes, trials
from strategies.changes.repairs.repair import ONNX, TORCH, ModelFailure, Repair
from strategies.shared.graphs import Operation, Outline
from strategies.shared.values import Value

pytestmark = pytest.mark.xdist_group("soundness")

IN_ONNX = """
import numpy as np, onnx, tvm
from tvm.relax.frontend.onnx import from_onnx
model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]> g {graph}')
machine = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model{options}), "llvm"), tvm.cpu())
machine["main"](*map(tvm.runtime.tensor, [{inputs}]))
"""
IN_TORCH = """
import torch
from tvm.relax.frontend.torch import from_exported_program
class Model(torch.nn.Module):
    def forward(self, x, y):
        return {result}
from_exported_program(torch.export.export(Model(), (torch.ones(3), torch.ones(3, dtype=torch.int16))))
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
            shown, watching = mending.showing_the_original(text), Purpose.TRY_WORKAROUND.watch(**watch)
            outcome = outcomes.read(runner.run(shown, Setting(mode="fork"), watching, Limits(300)))
            assert not outcome.code and not outcome.failures, outcome.summary
            return outcome

        yield run


def judged(run, text, repair):
    mended = mending.applied(text, repair)
    outcome = run(mended)
    assert outcome.agrees  # so the script's own inputs do not tell
    return soundness.of_the_model(outcome, mended)


def in_onnx(graph, inputs, options=""):
    return IN_ONNX.format(graph=graph, inputs=inputs, options=options)


@pytest.mark.parametrize(
    ("narrow", "wide", "answer"), [("INT32", "FLOAT", Answer.INVALID), ("UINT8", "INT64", Answer.PASSES)]
)
def test_a_cast_has_to_hold_the_whole_range_of_its_dtype(run, narrow, wide, answer):
    dtype = narrow.lower()
    script = in_onnx(
        f"({dtype}[4] x, {dtype}[4] y) => ({dtype}[4] z) {{z = Add(x, y)}}", f"*np.ones((2, 4), '{dtype}')"
    )
    (widening,) = casts.repairs(ModelFailure(Outline(ONNX, (Operation("Add", (dtype,), (dtype,)),)), True))
    statement = f'model = with_casts(model, "Add", onnx.TensorProto.{narrow}, onnx.TensorProto.{wide})'
    verdict = judged(run, script, Repair(ONNX, "Cast.", (statement,), definitions=widening.definitions))
    assert verdict.answer is answer, verdict.reason
    assert verdict.passes or "the rewrite changes output 0 for other values" in verdict.reason


def test_a_rewrite_that_wraps_around_is_refused(run):
    operation = Operation("aten.sub.Tensor", ("float32", "int16"), ("float32",), ("alpha",))
    (spelling,) = attributes.repairs(ModelFailure(Outline(TORCH, (operation,)), True))
    verdict = judged(run, trials.going_on(IN_TORCH.format(result="torch.sub(x, y, alpha=3)"), TORCH), spelling)
    assert verdict.answer is Answer.INVALID
    assert "the rewrite changes output 0 for other values of input 1" in verdict.reason


def test_an_input_that_is_fixed_has_to_refuse_other_values(run):
    graph = "(float[3, 3] x, int64[1] axes) => (float[3] y) {y = ReduceSum<keepdims = 0>(x, axes)}"
    script = in_onnx(graph, "np.ones((3, 3), 'float32'), np.int64([1])")
    given = {"x": Value((3, 3), "float32"), "axes": Value((1,), "int64", data=(1,))}
    outline = Outline(ONNX, (), given, ("axes",))
    (fixing,) = static_shapes.fixings(ModelFailure(outline, True, given, outline))

    ignoring = judged(run, script, Repair(ONNX, fixing.words, fixing.statements, definitions=fixing.definitions))
    assert (ignoring.answer, "other values of input 1" in ignoring.reason) == (Answer.INVALID, True)
    refusing = judged(run, script, fixing)
    assert (refusing.answer, "refuses other values of input 1" in refusing.reason) == (Answer.OTHER, True)
    other = mending.applied(script.replace("int64([1])", "int64([0])"), fixing)
    assert (
        "Input 1 was fixed to [1]"
        in subprocess.run([sys.executable, "-c", other], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(
    ("options", "answer"), [("", Answer.INVALID), (", shape_dict={'x': [4]}", Answer.PASSES)], ids=["dynamic", "given"]
)
def test_a_dynamic_model_has_to_take_a_second_size(run, options, answer):
    script = in_onnx("(float[N] x) => (float[N] y) {y = Relu(x)}", "np.ones(4, 'float32')", options)
    statement = "model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4"
    verdict = judged(run, script, Repair(ONNX, "Change the model.", (statement,)))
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
