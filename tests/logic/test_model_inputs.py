"""What a model's driver is given: made-up inputs that suit the model, and saved ones that are checked against it."""

import pickle

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

from reducer import BadInputError
from reducer.inputs import drivers, reading
from reducer.inputs.models import made_up, outline

ADD = "g (float[2] a, int64[n] b) => (float[2] y) {y = Relu(a)}"


def save(folder, graph, opset=18):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> {graph}')
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def feeds_for(path):
    model, names = outline.of_model(path), {"np": np, "generator": np.random.default_rng(0)}
    return {value.name: eval(array, names) for value, array in zip(model.inputs, made_up.arrays(model))}


@pytest.mark.parametrize(
    "graph",
    [
        "g (float[99] x) => (float[99] y) {r = Relu(x) y = Log(r)}",
        "g (float[99] x) => (float[99] y) {n = Neg(x) y = Sqrt(n)}",
        "g (float[99] x) => (float[99] y) {l = Log(x) y = Log(l)}",
        "g (float[99] x, float[99] z) => (float[99] y) {d = Sub(x, z) y = Sqrt(d)}",
        "g (float[99] x, float[99] z) => (float[99] y) {s = Add(x, z) y = Asin(s)}",
        "g (float[99] x, float[99] z) => (float[99] y) {a = Acosh(x) y = Pow(z, a)}",
        "g (int32[99] x, int32[99] z) => (int32[99] y) {y = Div(x, z)}",
        "g (int32[99] x, float[99] z) => (int32[99] y) {c = Cast<to = 6>(z) y = Div(x, c)}",
        "g (float[9,2] x, int32[99] i) => (float[9,99] y) {c = Cast<to = 7>(i) y = Gather<axis = 1>(x, c)}",
        "g (float[2,3] x, int64[99] i) => (float[99,3] y) {r = Relu(x) y = Gather(r, i)}",
        "g (float[2,3] x, int64[3] s) => (float[?,?,?] y) {y = Reshape(x, s)}",
        "g (float[2,3] x, int64[2] a) => (float[1,1] y) {y = ReduceSum(x, a)}",
        "g (float[4,3] x, int64[2,1] i, float[2,3] u) => (float[4,3] y) {y = ScatterND(x, i, u)}",
        "g (float[n,1,h,w] x, float[1,1,7,7] k) => (float[n,1,?,?] y) {y = Conv(x, k)}",
    ],
)
def test_made_up_inputs_are_valid(tmp_path, graph):
    path = save(tmp_path, graph)
    with np.errstate(all="raise"):
        (result,) = ReferenceEvaluator(str(path)).run(None, feeds_for(path))
    assert result.size and np.isfinite(result).all()


@pytest.mark.parametrize(
    "graph",
    [
        "g (float[99] x) => (float[99] y) {y = Relu(x)}",
        "g (float[99] x) => (float[99] y) {e = Exp(x) y = Log(e)}",
        "g (int32[99] z, int32[99] x) => (int32[99] y) {y = Div(z, x)}",
        "g (float[5] z, int64[99] x) => (float[99] y) {y = Gather(z, x)}",
    ],
)
def test_made_up_inputs_have_both_signs_where_they_may(tmp_path, graph):
    x = feeds_for(save(tmp_path, graph))["x"]
    assert x.min() < 0 < x.max()


def test_an_old_opset_gets_no_negative_index(tmp_path):
    path = save(tmp_path, "g (float[5] z, int64[99] x) => (float[99] y) {y = Gather(z, x)}", opset=9)
    assert set(feeds_for(path)["x"]) == {0, 1, 2, 3, 4}


def test_the_files_are_the_weights_and_the_data_sets(tmp_path):
    path = save(tmp_path, "g (float[2] x) => (float[2] y) {y = Add(x, w)}")
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2, "float32"), "w"))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    folders = [tmp_path / f"test_data_set_{number}" for number in (2, 10)]
    for folder in folders:
        folder.mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(np.ones(2, "float32")), folder / "input_0.pb")
    assert reading.read(path).files == (path, tmp_path / "weights.bin", *folders)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(BadInputError, match=r"weights\.bin, which is missing"):
        reading.read(path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.ones(2, "float32")}, "no array for the input b. It has: a"),
        ({"a": np.ones(2), "b": np.arange(3)}, r"a is float32\[2\], but the saved one is float64\[2\]"),
        ({"a": np.ones(3, "float32"), "b": np.arange(3)}, r"the saved one is float32\[3\]"),
        ({"a": np.array([{}])}, "pickled objects"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "inputs.npz", **arrays)
    with pytest.raises(BadInputError, match=message):
        reading.read(save(tmp_path, ADD), inputs=tmp_path / "inputs.npz")


def test_an_oracle_is_read_only_on_trust(tmp_path):
    path, oracle = save(tmp_path, ADD), tmp_path / "oracle.pkl"
    oracle.write_bytes(pickle.dumps({}))
    assert "pickle" not in reading.read(path).text
    assert reading.read(path, trust_pickle=True).files == (path, oracle)
    with pytest.raises(BadInputError, match="--trust-pickle"):
        reading.read(path, inputs=oracle)


def test_a_script_takes_no_inputs(tmp_path):
    (tmp_path / "a.py").write_text("pass")
    with pytest.raises(BadInputError, match="--inputs is for a model"):
        reading.read(tmp_path / "a.py", inputs=tmp_path / "inputs.npz")


def test_a_model_that_is_cut_anywhere_is_refused_or_read(tmp_path):
    path = save(tmp_path, ADD)
    whole, refused = path.read_bytes(), 0
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        try:
            assert drivers.UNREADABLE in reading.read(path).text
        except BadInputError:
            refused += 1
    assert refused > len(whole) * 0.9


def test_the_workaround_of_a_model_file_finds_the_model_from_any_folder(tmp_path):
    given = reading.read(save(tmp_path, ADD))
    loading = given.as_workaround(given.text).partition("mod = ")[0]
    loading = "\n".join(line for line in loading.splitlines() if "tvm" not in line.split("'")[0])
    (moved := tmp_path / "moved").mkdir()
    save(moved, ADD)
    for folder, home in ((tmp_path / "model.reduced", tmp_path), (moved, moved)):
        found = {"__file__": str(folder / "workaround.py")}
        exec(loading, found)
        assert found["path"] == str(home / "model.onnx")
        assert found["model"].graph.node[0].op_type == "Relu"
