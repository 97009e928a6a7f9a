"""The place in TVM's source, for real faults and for one line that is planted in a tree laid out as a source build."""

import pytest

from benchmarks import places
from benchmarks.planted_lines import FAULTS

PLANTED = {(each.file.rpartition("/")[2], each.function): each for each in FAULTS}


@pytest.mark.parametrize(
    ("file", "function"),
    [
        ("elemwise.py", "leaky_relu"),
        ("nn.py", "_nn_leakyrelu"),
        ("onnx_frontend.py", "LeakyRelu._impl_v1"),
        ("fallback.py", "Fallback.apply"),
    ],
)
def test_the_planted_function_is_first(place, tmp_path, file, function):
    assert places.rank(PLANTED[file, function], place.python, tmp_path / "planted") == (1, function)
    report = (tmp_path / "planted" / "out" / "issue.md").read_text()
    assert f"The likeliest place in TVM is `{function}` in `python/tvm/" in report
