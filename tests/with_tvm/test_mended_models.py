"""A mended model runs in TVM and agrees with the original."""

import json

import pytest
from support.releases import python_with

COUNTING = """
import torch, tvm
from tvm.relax.frontend.torch import from_exported_program

def positions(ids):
    return (ids != 1).cumsum(-1)

class Model(torch.nn.Module):
    def forward(self, ids):
        return {result}

program = torch.export.export(Model(), (torch.tensor([0, 1, 2]),))
tvm.compile(from_exported_program(program), "llvm")
print("built")
"""
UNALIGNED = """
import torch
from tvm.relax.frontend.torch import from_exported_program
model = torch.nn.Linear(2, 2, bias=False).bfloat16()
model.weight.data = torch.ones(64, dtype=torch.bfloat16)[4:8].view(2, 2)
from_exported_program(torch.export.export(model, (torch.ones(1, 2, dtype=torch.bfloat16),)))
"""
TWO_FAULTS = """
import onnx
from tvm.relax.frontend.onnx import from_onnx
from_onnx(onnx.parser.parse_model(\'''<ir_version: 9, opset_import: ["" : 18]>
g (float[2, 2] x) => (float[2, 2] y, float d) {y = Celu<alpha = 2.0>(x) d = Det(y)}\'''))
"""


def test_a_wrong_dtype_is_traced_to_its_converter_and_the_whole_model_is_mended(place):
    place.write(COUNTING.format(result="torch.add(ids, positions(ids), alpha=3)"))
    place.reduce()
    cause = place.result["cause"]
    assert (cause["stage"], cause["places"][0]["function"]) == ("import", "BaseFXGraphImporter._cumsum")
    assert place.result["origin"] == [{"operator": "aten.cumsum", "place": "crash.py:5"}]
    assert "`cumsum`" in place.result["workaround"] and "`add`" in place.result["workaround"]
    assert place.plain(place.read("workaround.py")).stdout == "built\n"
    assert not [row for row in place.result["trigger"] if row["value"] == "c" and row["answer"] == "passes"]


def test_a_mended_model_that_only_fails_a_mistaken_check_is_partial_and_no_bug_of_tvms(place):
    check = """
import numpy as np
machine = tvm.relax.VirtualMachine(built, tvm.cpu())
np.testing.assert_allclose(machine["main"](tvm.runtime.tensor(np.array([0, 1, 2])))[0].numpy(), [7, 7, 7])
"""
    place.write(COUNTING.format(result="positions(ids) * 2").replace("tvm.compile", "built = tvm.compile") + check)
    done = place.reduce("--keep-going")
    summary = place.read("summary.json")
    assert (summary["model"]["runs"], summary["model"]["script"]) == (False, "partial_workaround.py")
    assert "builds and runs. It fails the script's own comparison" in summary["warnings"][0]
    assert [each["cause"]["name"] for each in summary["buckets"]] == ["cumsum"]
    assert not list(place.out.rglob("workaround.py"))
    assert "in the place of the input" not in done.stdout and "does not replace the input" in done.stdout
    assert 'href="partial_workaround.py"' in place.read("index.html")


def test_the_first_error_of_a_chain_is_shown_and_the_weights_are_copied(place):
    place.write(UNALIGNED)
    place.reduce()
    assert (place.result["cause"]["kind"], place.result["cause"]["name"]) == ("bug", None)
    assert "aligned" in place.read("issue.md").splitlines()[0]
    assert place.plain(place.read("workaround.py")).returncode == 0


def test_keep_going_goes_on_from_a_plain_reduction_and_resumes(place):
    place.write(TWO_FAULTS)
    place.reduce()
    first = place.repro
    done = place.reduce("--keep-going", "--resume")
    summary, workaround = place.read("summary.json"), place.read("workaround.py")
    assert (summary["model"]["runs"], summary["model"]["outside_tvm"]) == (True, ["Det"])
    assert done.stdout.splitlines()[-1].endswith("It needs Python, since TVM calls onnxruntime for `Det`.")
    assert sorted(each["cause"]["name"] for each in summary["buckets"]) == ["Celu", "Det"]
    assert (summary["buckets"][0]["repro"], place.repro) == ("./repro.py", first)
    assert place.plain(workaround).returncode == 0

    state = place.read(".resume/mended.json")
    interrupted = {**state, "ending": None, "reduced": 0, "buckets": []}
    place.write(json.dumps(interrupted), "out/.resume/mended.json")
    place.reduce("--keep-going", "--resume")
    assert (place.read("workaround.py"), place.read("summary.json")) == (workaround, summary)


@pytest.mark.exhaustive
def test_the_block_is_spelt_for_an_older_release(place):
    place.python = python_with("0.21")
    place.write(TWO_FAULTS)
    place.reduce()
    assert place.result["outside_tvm"] == ["Det"]
    assert "struct_info" in place.read("workaround.py")
