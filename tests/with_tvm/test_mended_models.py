"""A mended model runs in TVM and agrees with the original."""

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
NESTED_BODIES = '''
import onnx
from tvm.relax.frontend.onnx import from_onnx
from_onnx(onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
g (float[3, 4] scores, int64[3] labels) => (float loss) {loss = SoftmaxCrossEntropyLoss(scores, labels)}"""))
'''
TWO_BODIES = '''
import onnx
from tvm.relax.frontend.onnx import from_onnx
from_onnx(onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
g (float[4] x, float[N] p, float[M] q) => (float[4] y, int64 k) <int64 zero = {0}> {
    y = Celu<alpha = 2.0>(x) r = Mul(p, q) s = Shape(r) k = Gather(s, zero)}"""))
'''
ONE_BODY = '''
import onnx
from tvm.relax.frontend.onnx import from_onnx
from_onnx(onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
g (float[2, 2] x) => (float[2, 2] y, float d) {y = Celu<alpha = 2.0>(x) d = Det(x)}"""))
'''


def test_a_wrong_dtype_is_traced_to_its_converter_and_cast(place):
    place.write(COUNTING.format(result="positions(ids) * 2"))
    place.reduce()
    cause = place.result["cause"]
    assert (cause["stage"], cause["places"][0]["function"]) == ("import", "BaseFXGraphImporter._cumsum")
    assert place.result["origin"] == [{"operator": "aten.cumsum", "place": "crash.py:5"}]
    assert place.result["workaround"] == "Compute `cumsum` of bool in int64."
    assert place.plain(place.read("workaround.py")).stdout == "built\n"
    assert not [row for row in place.result["trigger"] if row["value"] == "c" and row["answer"] == "passes"]


def test_a_repair_under_which_the_script_passes_and_the_model_is_wrong_is_no_workaround(place):
    place.write(COUNTING.format(result="torch.add(ids, positions(ids), alpha=3)"))
    place.reduce()
    assert (place.result["workaround"], (place.out / "workaround.py").exists()) == (None, False)
    assert "builds and runs, and gives a wrong result" in place.result["partial_workaround"]
    assert "def cumsum_of_bool" in place.read("partial_workaround.py")


def test_a_mended_model_that_only_fails_a_mistaken_check_is_not_called_wrong(place):
    check = """
import numpy as np
machine = tvm.relax.VirtualMachine(built, tvm.cpu())
np.testing.assert_allclose(machine["main"](tvm.runtime.tensor(np.array([0, 1, 2])))[0].numpy(), [7, 7, 7])
"""
    place.write(COUNTING.format(result="positions(ids) * 2").replace("tvm.compile", "built = tvm.compile") + check)
    place.reduce()
    assert place.result["partial_workaround"].endswith("builds and runs. It fails the script's own comparison.")


def test_the_first_error_of_a_chain_is_shown_and_the_weights_are_copied(place):
    place.write(UNALIGNED)
    place.reduce()
    assert (place.result["cause"]["kind"], place.result["cause"]["name"]) == ("bug", None)
    assert "aligned" in place.read("issue.md").splitlines()[0]
    assert place.plain(place.read("workaround.py")).returncode == 0


def test_a_repair_is_tried_on_the_input_where_the_repro_is_too_small_for_it(place):
    unreduced = NESTED_BODIES.replace("float loss", "float[3] loss").replace("Loss(", 'Loss<reduction = "none">(')
    place.write(unreduced)
    place.reduce()
    assert "(float[1] " in place.repro  # scores without an axis of classes, on which the body cannot run
    assert place.plain(place.read("workaround.py")).returncode == 0


def test_a_function_body_with_another_operator_that_tvm_lacks_is_written_out_too(place):
    place.write(NESTED_BODIES)
    place.reduce()
    assert place.result["workaround"].startswith("Replace `SoftmaxCrossEntropyLoss` by its function body.")
    assert place.plain(place.read("workaround.py")).returncode == 0


def test_keep_going_mends_one_failure_after_another_and_resumes(place):
    place.write(TWO_BODIES)
    done = place.reduce("--keep-going")
    summary = place.read("summary.json")
    assert summary["model"]["runs"] and "agrees with the original" in done.stdout
    assert ["function body" in each for each in summary["model"]["changes"]] == [True, False]
    assert "gives up dynamic shapes" in summary["model"]["changes"][1]
    assert all(each["repro"].startswith(f"buckets/{each['number']:02}-") for each in summary["buckets"])
    workaround = place.read("workaround.py")
    assert place.plain(workaround).returncode == 0
    assert summary["model"]["script"] == "workaround.py" and not (place.out / "partial_workaround.py").exists()
    place.reduce("--keep-going", "--resume")
    assert (place.read("workaround.py"), place.read("summary.json")) == (workaround, summary)


def test_a_script_that_gets_only_part_of_the_way_is_not_offered_in_the_place_of_the_input(place):
    place.write(ONE_BODY)
    done = place.reduce("--keep-going")
    model = place.read("summary.json")["model"]
    assert (model["runs"], model["script"]) == (False, "partial_workaround.py")
    assert not list(place.out.rglob("workaround.py"))
    assert "in the place of the input" not in done.stdout and "does not replace the input" in done.stdout
    assert 'href="partial_workaround.py"' in place.read("index.html")
    assert "Det" in place.plain(place.read("partial_workaround.py")).stderr
