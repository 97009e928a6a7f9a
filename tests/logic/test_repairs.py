"""A repair adds a few lines to the user's script, and leaves all of its own as they were."""

import ast

import pytest

from strategies.changes.repairs import mending, registry, trials
from strategies.changes.repairs.repair import ONNX, TORCH, ModelFailure
from strategies.shared.graphs import Operation, Outline
from strategies.shared.values import Value

CUMSUM = Operation("aten.cumsum.default", ("bool",), ("int64",))
ADD = Operation("aten.add.Tensor", ("float16", "float16"), ("float16",), ("alpha",), has_definition=True)
CELU = Operation("Celu", ("float16",), ("float16",), has_definition=True, other_opsets=(13,))
SCRIPT = """\
\"""Näive.\"""
from tvm.relax.frontend.torch import from_exported_program as load  # é

# The model.
def main(mended):
    module = load(
        export(mended),  # keep
        keep_params_as_input=True,
    )
    assert module
"""


def repairs(importer, *operations, **more):
    return registry.repairs_for(ModelFailure(Outline(importer, operations), True, **more))


def test_each_kind_is_offered_only_where_it_applies():
    assert [each.words for each in repairs(TORCH, CUMSUM)] == ["Compute `cumsum` of bool in int64."]
    assert [each.words.split()[0] for each in repairs(TORCH, ADD)] == ["Spell", "Compute", "Replace"]
    assert repairs(TORCH, Operation("aten.relu.default", ("float32",), ("float32",))) == []
    (copying,) = registry.repairs_for(ModelFailure(Outline(TORCH, (ADD,)), False))
    assert "contiguous" in copying.words


def test_what_gives_something_up_comes_last_and_says_so():
    whole = Outline(ONNX, (), {"x": Value(("N", 3), "float32")})
    found = repairs(ONNX, CELU, whole=whole, given={"x": Value((5, 3), "float32")})
    assert [bool(each.gives_up) for each in found] == sorted(bool(each.gives_up) for each in found)
    assert "takes only `x` [5, 3]" in found[-1].sentences


def test_only_the_importers_argument_changes():
    mended = mending.applied(SCRIPT, repairs(TORCH, CUMSUM)[0])
    assert [line for line in SCRIPT.splitlines() if line not in mended.splitlines()] == [
        "        export(mended),  # keep"
    ]
    assert "mended_(export(mended)),  # keep" in mended
    assert "# The model.\ndef main" in mended
    assert mended.index("import torch\n") < mended.index("def cumsum_of_bool")


def test_further_repairs_share_one_decomposition_unless_they_are_of_one_operator():
    text = SCRIPT
    for repair, traces in zip([*repairs(TORCH, CUMSUM), *repairs(TORCH, ADD)], [1, 1, 2, 3]):
        text = mending.applied(text, repair)
        assert (text.count("run_decompositions"), text.count("mended_("), text.count("import torch")) == (traces, 2, 1)


@pytest.mark.parametrize("script", ["from_onnx(m)", "import onnx\nx = 1; y = relax.from_onnx(model=m)\n"])
def test_every_repair_leaves_python_that_imports_what_it_uses(script):
    whole = Outline(ONNX, (), {"x": Value(("N",), "float32"), "axes": Value((1,), "int64")}, ("axes",))
    given = {"x": Value((5,), "float32"), "axes": Value((1,), "int64", data=(0,))}
    for repair in registry.repairs_for(ModelFailure(Outline(ONNX, (CELU,), sizes=("axes",)), True, given, whole)):
        tree = ast.parse(mending.applied(script, repair))
        imported = {each.name.partition(".")[0] for each in ast.walk(tree) if isinstance(each, ast.alias)}
        assert {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)} & {
            "onnx",
            "numpy",
            "copy",
        } <= imported


def test_a_script_that_does_not_call_the_importer_is_not_mended():
    assert mending.applied("import helper\nhelper.convert(model)\n", repairs(TORCH, CUMSUM)[0]) is None


def test_our_own_build_and_run_can_be_taken_out_again():
    script = "import numpy\nimport onnx\nimport onnx.reference\nimport tvm\nmodule = from_onnx(model, opset=3)\n"
    further = trials.going_on(script, ONNX)
    assert "VirtualMachine" in further
    assert trials.undone(further) == script
    assert "(from_onnx, mended(model), opset=3)" in mending.applied(further, repairs(ONNX, CELU)[0])
