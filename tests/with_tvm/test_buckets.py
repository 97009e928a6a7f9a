"""A batch has one bucket for each fault, and can look behind it."""

import json
import shutil

import pytest
from support.commands import ROOT

MODEL = """
import torch, tvm
from tvm.relax.frontend.torch import from_exported_program
class Model(torch.nn.Module):
    def forward(self, x):
        return {result}
args = (torch.tensor([1, 2, 3]),)
module = from_exported_program(torch.export.export(Model(), args))
machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
machine["main"](tvm.runtime.tensor(args[0].numpy()))
"""


def test_two_symptoms_of_one_converter_are_one_bug_and_what_lies_behind_is_found(place):
    place.write(MODEL.format(result="torch.log(x / 2)"), "fuzz/log.py")
    place.write(MODEL.format(result="torch.cat([x / 2, torch.ones(1)]), torch.add(x, x, alpha=2)"), "fuzz/cat.py")
    place.reduce("--keep-going", given="fuzz")
    summary = place.read("summary.json")
    assert {each["cause"]["name"]: each["inputs"] for each in summary["buckets"]} == {
        "div": ["cat.py", "log.py"],
        "add": ["cat.py"],
    }
    assert (summary["buckets"][0]["class"], summary["skipped"]) == ("miscompile", [])


def test_an_invalid_program_is_a_refusal_and_not_ready_to_file(place):
    script = """
        from tvm.script import relax as R
        @R.function
        def main(x: R.Tensor((1, 2))):
            return R.matmul(x, x)
    """
    place.write(script, "fuzz/invalid.py")
    place.reduce(given="fuzz")
    (bucket,) = place.read("summary.json")["buckets"]
    assert (bucket["class"], bucket["ready"]) == ("refusal", False)


def test_a_repro_that_passes_on_an_older_release_is_a_regression_and_not_fixed(place):
    stored = ROOT / "tests" / "fixtures" / "format-1" / "856ec8a" / "finished" / "buckets" / "01-SIGABRT"
    fields = json.loads((stored / "result.json").read_text())
    shutil.copytree(stored, place.folder / "earlier")
    place.write("import tvm\n", "earlier/repro.py")
    place.write(json.dumps({**fields, "environment": {"tvm": "99.0"}}), "earlier/result.json")
    place.reduce("--recheck", given="earlier")
    assert [each["state"] for each in place.read("summary.json")["buckets"]] == ["regression"]


@pytest.mark.exhaustive
def test_a_module_whose_script_names_no_binding_is_looked_behind(place):
    place.write("""
        import tvm
        from tvm import relax
        builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((2,), "float16"))
        with builder.function("main", [x]):
            builder.emit_func_output(relax.op.cumsum(relax.op.greater(relax.op.asinh(x), x)))
        tvm.compile(builder.get(), "llvm")
    """)
    place.reduce("--keep-going")
    assert len(place.read("summary.json")["buckets"]) == 2
