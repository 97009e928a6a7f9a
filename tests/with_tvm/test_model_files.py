"""Inputs that are only a model or a module."""

import subprocess

import pytest

EXPORT = """
import pathlib, onnx, onnx.parser, torch
pathlib.Path("fuzz/bug-1").mkdir(parents=True)
text = '''<ir_version: 9, opset_import: ["" : 18]> g (float[4] x) => (float[?] z)
    <int64[1] start = {3}, int64[1] end = {-3}> {y = Slice(x, start, end) z = Relu(y)}'''
onnx.save(onnx.parser.parse_model(text), "fuzz/bug-1/model.onnx")
pathlib.Path("fuzz/cut.onnx").write_bytes(pathlib.Path("fuzz/bug-1/model.onnx").read_bytes()[:-30])
model = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 1), torch.nn.AvgPool2d(2, divisor_override=1), torch.nn.Tanh())
torch.export.save(torch.export.export(model, (torch.rand(1, 1, 4, 4),)), "fuzz/model.pt2")
"""
SAVE_CORRECT = """
import os, onnx, onnx.parser
os.mkdir("correct")
for name, graph in {
    "shape": "g (float[2,3,4] x) => (int64[3] y) {y = Shape(x)}",
    "optional": "g (optional(float[2]) x) => (bool y) {y = OptionalHasElement(x)}",
}.items():
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]>' + graph), f"correct/{name}.onnx")
"""
MODULE = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 4, 6, 3), "float32")):
        y = R.nn.avg_pool2d(R.exp(x), pool_size=2)
        return R.tanh(y)
"""


@pytest.mark.exhaustive
def test_each_kind_reduces_to_a_script_that_needs_no_file(place):
    subprocess.run([place.python, "-c", EXPORT], cwd=place.folder, check=True)
    place.write(MODULE, "fuzz/module.py")
    place.reduce(given="fuzz")
    summary = place.read("summary.json")
    repros = {bucket["inputs"][0]: place.read(bucket["repro"]) for bucket in summary["buckets"]}
    assert "Slice" in repros["bug-1/model.onnx"] and "Relu" not in repros["bug-1/model.onnx"]
    assert "divisor_override" in repros["model.pt2"] and "conv" not in repros["model.pt2"].lower()
    assert "avg_pool2d" in repros["module.py"] and "tanh" not in repros["module.py"]
    assert not any("load(" in each for each in repros.values())
    assert [each["input"] for each in summary["skipped"]] == ["cut.onnx"]
    assert "not a valid model: DecodeError" in place.reduce(given="fuzz/cut.onnx", code=2).stderr


def test_neither_a_shape_as_output_nor_a_limit_of_the_driver_is_a_failure(place):
    subprocess.run([place.python, "-c", SAVE_CORRECT], cwd=place.folder, check=True)
    place.reduce("--check", given="correct", code=1)
    reasons = {each["input"]: each["reason"] for each in place.read("summary.json")["skipped"]}
    assert reasons["shape.onnx"] == "passes"
    assert "limit of the driver" in reasons["optional.onnx"]
