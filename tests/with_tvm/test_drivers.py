"""Each driver, run as it is: it passes, fails on a saved output, or names its own limit."""

import json
import subprocess

import pytest
from support.releases import python_with

from reducer.inputs import drivers, reading

MAKE = """
import os, pickle, numpy as np, onnx, onnx.parser, torch
from onnx.numpy_helper import from_array, from_list

def save(name, graph):
    os.mkdir(name)
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]>' + graph)
    onnx.save(model, f"{name}/model.onnx")
    return model

def record(name, number, given, expected):
    os.mkdir(folder := f"{name}/test_data_set_{number}")
    onnx.save_tensor(from_array(given), f"{folder}/input_0.pb")
    with open(f"{folder}/output_0.pb", "wb") as file:
        file.write((from_list if isinstance(expected, list) else from_array)(expected).SerializeToString())

def dump(name, value):
    with open(name, "wb") as file:
        pickle.dump(value, file)

x, NEG = np.float32([np.nan, 2]), "g (float[2] x) => (float[2] y) {y = Neg(x)}"
for name in ("right", "second-set", "shape", "oracle"):
    save(name, NEG)
record("right", 0, x, -x), record("second-set", 0, x, -x), record("second-set", 1, x, x)
record("shape", 0, x, -x[None])
dump("oracle/oracle.pkl", {"input": {"x": x}, "output": {"y": x}})
model = save("minus-one", "g (float[1,3] x) => (float[?,3] y) {y = Relu(x)}")
model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
onnx.save(model, "minus-one/model.onnx")
save("sequence", "g (float[2] x) => (seq(float[2]) y) {y = SequenceConstruct(x, x)}")
record("sequence", 0, x, [x, -x])
save("takes-sequence", "g (seq(float[2]) s, float[2] x) => (float[2] y) {y = Neg(x)}")
save("bfloat16", "g (bfloat16[2] x) => (bfloat16[2] y) {y = Neg(x)}")
np.savez("x.npz", x), np.savez("wrong.npz", x=x, y=x), np.savez("long.npz", np.ones(3, "float32"))
dump("x.pkl", {"input": {"v0": x}, "output": {"v1": x + 1}})
for name, dtype in (("relu", torch.float32), ("bfloat16", torch.bfloat16)):
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.ones(2, dtype=dtype),)), f"{name}.pt2")
torch.save(torch.nn.Linear(2, 2), "whole.pth"), torch.save(torch.nn.Linear(2, 2).state_dict(), "weights.pth")
"""
RUN = """
import json, runpy, sys
endings = {}
for script in sys.argv[1:]:
    try:
        runpy.run_path(script)
        endings[script] = "passes"
    except (Exception, SystemExit) as error:
        endings[script] = f"{type(error).__name__}: {error}"
print(json.dumps(endings))
"""
WRONG, LIMIT = "Not equal to tolerance", f"SystemExit: {drivers.OUR_LIMIT}"
CASES = [
    ("right/model.onnx", None, "llvm", "passes"),
    ("second-set/model.onnx", None, "llvm", WRONG),
    ("shape/model.onnx", None, "llvm", "should be (1, 2)"),
    ("oracle/model.onnx", None, "llvm", WRONG),
    ("minus-one/model.onnx", None, "llvm", "passes"),
    ("sequence/model.onnx", None, "llvm", WRONG),
    ("takes-sequence/model.onnx", None, "llvm", LIMIT),
    ("bfloat16/model.onnx", None, "llvm", "passes"),
    ("second-set/model.onnx", "x.npz", "llvm", "passes"),
    ("right/model.onnx", "wrong.npz", "llvm", WRONG),
    ("right/model.onnx", None, '{"kind": "llvm", "mtriple": "wasm32-unknown-unknown-wasm"}', LIMIT),
    ("right/model.onnx", None, "webgpu", LIMIT),
    ("relu.pt2", None, "llvm", "passes"),
    ("relu.pt2", "x.npz", "llvm", "passes"),
    ("relu.pt2", "long.npz", "llvm", drivers.UNREADABLE),
    ("bfloat16.pt2", None, "llvm", "passes"),
    ("whole.pth", "x.npz", "llvm", "passes"),
    ("whole.pth", "x.pkl", "llvm", WRONG),
    ("weights.pth", "x.npz", "llvm", LIMIT),
]


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    """One process runs them all, since importing TVM takes longer than any of them."""
    folder, python = tmp_path_factory.mktemp("models"), python_with("0.27")
    subprocess.run([python, "-c", MAKE], cwd=folder, check=True)
    scripts = {}
    for number, case in enumerate(CASES):
        model, inputs, target, _ = case
        given = reading.read(folder / model, target, folder / inputs if inputs else None, trust_pickle=True)
        scripts[case] = given.path.with_name(f"driver_{number}.py")
        scripts[case].write_text(given.text)
    printed = subprocess.run([python, "-c", RUN, *scripts.values()], stdout=subprocess.PIPE, check=True).stdout
    by_script = json.loads(printed.splitlines()[-1])
    return {case: by_script[str(script)] for case, script in scripts.items()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-{case[1]}-{case[2][:6]}")
def test_a_driver_ends_as_it_should(endings, case):
    assert case[3] in endings[case]
