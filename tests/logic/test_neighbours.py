"""The scripts that differ from a given one in one thing."""

import itertools

import pytest

from strategies.changes import neighbours
from strategies.changes.change import Aspect
from strategies.changes.neighbours import INGREDIENTS, MUTATIONS, VARIATIONS, neighbours_of
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.shared.values import Value

FACTS = Facts(values={"main": dict.fromkeys("xy", Value((2, 3), "float32"))})
SCRIPT = """\
import tvm
from tvm.script import ir as I, relax as R

@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 3), "float32")):
        y = R.exp(x)
        z = R.sum(y, axis=1)
        return z

with tvm.transform.PassContext(config={"fast": True}, disabled_pass=["Off"], required_pass=["On"]):
    tvm.compile(Module, "llvm")
"""


@pytest.mark.parametrize(
    ("aspect", "words", "written"),
    [
        (Aspect.OPERATOR, "Leave out the operator `R.exp`.", "R.sum("),
        (Aspect.OPTION, "Leave out the option `fast`.", "Off"),
        (Aspect.DISABLED_PASS, "Leave out the disabled pass `Off`.", "'On'"),
        (Aspect.REQUIRED_PASS, "Leave out the required pass `On`.", "'Off'"),
        (Aspect.ARGUMENT, "Leave out the argument `axis=1` in `z = R.sum(y, axis=1)`.", "R.sum(y)"),
        (Aspect.RANK, "Change the rank: `2` becomes `4`.", "(1, 1, 2, 3)"),
        (Aspect.INPUT_DTYPE, "Change the dtype: `float32` becomes `int64`.", "int64"),
        (Aspect.LAST_DIMENSION, "Change the last dimension: `3` becomes `4`.", "(2, 4)"),
        (Aspect.DTYPE, "Change the dtype: `float32` becomes `float16`.", "float16"),
        (Aspect.WRITTEN_DTYPE, "Change the dtype: `float32` becomes `int32`.", "int32"),
        (Aspect.ATTRIBUTE_VALUE, "Change the `axis`: `1` becomes `0`.", "axis=0"),
        (Aspect.SIMILAR_OPERATOR, "Change the operator: `sum` becomes `mean`.", "R.mean("),
        (Aspect.TARGET, "Change the target: `llvm` becomes `c`.", "'c'"),
    ],
)
def test_a_neighbour_says_what_it_changes(aspect, words, written):
    found = {each.words: each for each in neighbours_of(Script(SCRIPT, FACTS), [aspect])}
    assert {each.aspect for each in found.values()} == {aspect}
    assert written in found[words].text


def test_a_neighbour_that_two_aspects_lead_to_comes_once():
    found = neighbours_of(Script(SCRIPT, FACTS), [*INGREDIENTS, *VARIATIONS, *MUTATIONS])
    assert [each.aspect for each in found if "axis=0" in each.text] == [Aspect.ATTRIBUTE_VALUE]


def test_no_neighbour_is_made_before_it_is_asked_for(monkeypatch):
    made, make = [], neighbours.candidate
    monkeypatch.setattr(neighbours, "candidate", lambda *given: made.append(given) or make(*given))
    script = Script("".join(f"f({number})\n" for number in range(200)))
    assert len(list(itertools.islice(neighbours_of(script, MUTATIONS, for_twin=True), 3))) == len(made) == 3


def test_dynamic_shapes_are_an_ingredient():
    script = Script("import torch\ntorch.export.export(m, a, dynamic_shapes=d)\n")
    assert [each.name for each in neighbours_of(script, [Aspect.DYNAMIC_DIMENSION])] == ["dynamic_shapes"]
