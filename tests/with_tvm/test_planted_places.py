"""The place in TVM's source, for one line that is planted in a tree laid out as a source build."""

import pytest

from benchmarks import mutations, places

ONNX = "relax/frontend/onnx/onnx_frontend.py"


@pytest.mark.parametrize(
    ("model", "file", "function", "old", "new"),
    [
        ("onnx", "topi/nn/elemwise.py", "leaky_relu", "value > 0, value,", "value > 1, value,"),
        ("onnx", ONNX, "Elu._impl_v1", "const(-alpha)", "const(alpha)"),
        ("cuda", "s_tir/dlight/gpu/fallback.py", "Fallback.apply", "*s_loops, *r_loops", "*s_loops, *s_loops"),
    ],
)
def test_the_planted_function_is_first(place, tmp_path, model, file, function, old, new):
    lines = (places.installed(place.python) / file).read_text().split("\n")
    number = next(index for index, line in enumerate(lines) if old in line)
    fault = mutations.Mutation(model, file, function, number + 1, lines[number].replace(old, new))
    assert places.rank(fault, place.python, tmp_path / "planted") == (1, function)
    report = (tmp_path / "planted" / "out" / "issue.md").read_text()
    assert f"The likeliest place in TVM is `{function}` in `python/tvm/" in report
