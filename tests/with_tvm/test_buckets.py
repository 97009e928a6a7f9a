"""A batch has one bucket for each fault, and can look behind it."""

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
