"""An operator keeps its tag through every edit that keeps the operator."""

from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.graph.forms import tagged
from strategies.registry import BY_ID
from strategies.shared.values import Value

MODEL = """import torch
class Model(torch.nn.Module):
    def forward(self, x):
        add_1 = torch.ops.aten.add.Tensor(x, x)
        add_2 = torch.ops.aten.add.Tensor(add_1, add_1)
        add_3 = torch.ops.aten.add.Tensor(add_2, add_2)
        return add_3
torch.export.export(Model(), (torch.ones(2),))
"""
FACTS = Facts({"Model": dict.fromkeys(("x", "add_1", "add_2", "add_3"), Value((2,), "float32"))})


def edited(script, strategy, chosen):
    edits = BY_ID[strategy].propose(script)
    result = candidate(script, edits.combine([index for index, label in enumerate(edits.labels) if chosen(label)]))
    result.facts = FACTS
    return result


def test_of_three_equal_operators_the_survivor_is_known_after_respelling_and_inlining():
    script = tagged(Script(MODEL, FACTS))
    (middle,) = [tag for _, tag in script.tags if "add_2" in tag]
    script = edited(script, "torch.cut", lambda label: "add_2" not in label)
    for strategy in ("respell_aten_calls", "inline_variables_used_once"):
        script = edited(script, strategy, bool)
    assert "aten" not in script.text
    assert "add_2" not in script.text
    assert [tag for _, tag in script.tags] == [middle]
