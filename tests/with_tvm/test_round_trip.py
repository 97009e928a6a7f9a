"""A flattened model is the same model: TVM imports it to the same module."""

import importlib

import numpy as np
import onnx
import pytest
import torch
from support.commands import ROOT

from reducer.probe.models.onnx_model import OnnxModel
from reducer.probe.models.torch_model import ExportedModel, TracedModel
from strategies.onnx.printer import model_text

Dim = torch.export.Dim


@pytest.fixture
def round_trip(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.round_trip")


def parsed(graph, version=10):
    return onnx.parser.parse_model(f'<ir_version: {version}, opset_import: ["" : 21, "my" : 1]> {graph}')


@pytest.mark.parametrize("kind", ["FLOAT16", "BFLOAT16", "FLOAT8E5M2", "INT4", "UINT64", "BOOL", "COMPLEX64", "STRING"])
def test_constants_keep_their_contents(kind):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    array = np.array(['a"', "\\", "é"] if kind == "STRING" else [3, 0, 1]).astype(dtype)
    model = parsed("g () => (float[3] y) {y = Cast <to = 1> (k)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(array, "k"))
    (again,) = onnx.parser.parse_model(model_text(OnnxModel(model, {}).written())).graph.initializer
    assert (found := onnx.numpy_helper.to_array(again)).dtype == dtype
    assert found.tolist() == array.tolist()


def test_branches_with_awkward_names_and_a_large_weight(round_trip):
    model = parsed("""g (bool c, float[n, 80] in) => (float[n, 80] lambda) {
        ["/block/If"] lambda = If(c) <
            then_branch = t () => (float[n, 80] p) {p = MatMul(in, w)},
            else_branch = e () => (float[n, 80] p) <float k = {0.1}> {p = Add(in, k)}>}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((80, 80), "float32"), "w"))
    assert round_trip.onnx_verdict(model) == "same module"
    assert OnnxModel(model, {}).operators() == ["If", "MatMul", "Add"]
    assert OnnxModel(model, {}).written().places["lambda_1"] == "/block/If"


def test_a_local_function_stays_one(round_trip):
    function = '<domain: "my", opset_import: ["" : 21]> F <a> (u) => (v) {v = Elu <alpha: float = @a> (u)}'
    model = parsed("g (float[2] x) => (float[2] y) {y = my.F <a = 0.5> (x)}" + function)
    assert round_trip.onnx_verdict(model) == "same failure"


def test_ir_version_3(round_trip):
    model = parsed("g (float[4] x, int64[1] k = {4}) => (float[4] y) {y = Reshape(x, k)}", version=3)
    assert round_trip.onnx_verdict(model) == "same module"


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(3)
        self.register_buffer("order", torch.tensor([2, 0, 1]))

    def forward(self, x, *, longer):
        with torch.autocast("cpu", enabled=False):
            gated = self.norm(x)[:, self.order] * torch.tensor(0.5)
        return {"gated": gated, "rest": [longer[1:].exp()]}


def exported(device="cpu"):
    rows = Dim("rows", min=3, max=9)
    shapes = {"x": {0: rows}, "longer": {0: 2 * rows + 1}}
    with torch.device(device):
        return torch.export.export(Gate().eval(), (torch.ones(4, 3),), {"longer": torch.ones(9)}, dynamic_shapes=shapes)


def test_buffers_derived_sizes_keywords_and_structured_outputs(round_trip):
    program = exported()
    assert round_trip.torch_verdict(program) == "same module"
    graph = ExportedModel(program, None).written()
    assert graph.inputs[1].dims == {0: "2 * torch.export.Dim('rows', min=3, max=9) + 1"}
    assert graph.places["batch_norm_1"].startswith("norm (test_round_trip.py:")


def test_the_device_is_kept():
    assert ExportedModel(exported("meta"), None).written().device == "meta"


class Guarded(torch.nn.Module):
    def forward(self, x):
        count = x.nonzero().size(0)
        torch._check(count < 5)
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), torch.ones(count)


def test_guards_and_branches(round_trip):
    program = torch.export.export(Guarded(), (torch.ones(3),))
    assert any(line.startswith("torch._check(") for line in ExportedModel(program, None).written().lines)
    assert round_trip.torch_verdict(program).startswith("same")


def test_a_traced_model_names_its_layers():
    model = TracedModel(torch.fx.symbolic_trace(torch.nn.Sequential(torch.nn.Linear(2, 2).half())), [((2,), "float16")])
    assert model.operators() == ["Linear"]
    assert list(model.written().layers.values()) == ["torch.nn.Linear(in_features=2, out_features=2).to(torch.float16)"]
    assert list(model.written().places.values()) == ["module 0"]
