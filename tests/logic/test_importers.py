"""A block of mends adds lines to the user's script, and wraps one call. All else stays as it was."""

import ast
from dataclasses import replace

import pytest
from support.sightings import error

from reducer.experiments.bypass import Bypass
from reducer.experiments.experiment import Experiment
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.protocol import Mend
from reducer.report import wording
from strategies.changes import importers, remedies
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.importers import ONNX, TORCH

BLOCK = "def mended(importer):\n    return importer\n"
SCRIPT = """\
\"""Näive.\"""
from tvm.relax.frontend.torch import from_exported_program as load  # é

# The model.
def main(mended):
    module = load(
        export(mended),  # keep
        keep_params_as_input=True,
    )
    other = load(second)
"""


def test_only_the_call_on_the_reported_line_changes():
    chosen = importers.calls_on(SCRIPT, TORCH, [7])
    mended = importers.with_block(SCRIPT, TORCH, BLOCK, chosen)
    assert [line for line in SCRIPT.splitlines() if line not in mended.splitlines()] == ["    module = load("]
    assert "module = mended_(load)(" in mended and "def mended_(importer)" in mended
    assert "# The model.\ndef main" in mended


def test_an_importer_that_is_handed_to_a_helper_is_wrapped_too():
    assert "build(mended(from_onnx), model)" in importers.with_block("build(from_onnx, model)\n", ONNX, BLOCK, [0])


def test_where_another_module_calls_the_importer_it_is_replaced_before_that_is_imported():
    mended = importers.with_block('"""Doc."""\nfrom __future__ import annotations\nimport helper\n', ONNX, BLOCK, [])
    compile(mended, "workaround.py", "exec")
    assert mended.index("onnx.from_onnx = mended(") < mended.index("import helper")


def test_our_own_build_and_run_goes_around_a_mended_importer():
    further = importers.going_on(importers.with_block("from_onnx(model, opset=3)\n", ONNX, BLOCK, [0]), ONNX)
    assert "VirtualMachine" in further and "(mended(from_onnx), model, opset=3)" in further
    assert len(importers.importer_calls(ast.parse(further), ONNX)) == 1


def test_shapes_are_fixed_only_where_the_model_has_dynamic_ones():
    (fixed,) = remedies.with_static_shapes("from_onnx(model)\n", {"x": (5, 3)})
    assert fixed.text == "from_onnx(model, shape_dict={'x': [5, 3]})\n" and "gives up dynamic shapes" in fixed.words
    assert not list(remedies.with_static_shapes("from_onnx(model)\n", {}))


@pytest.mark.parametrize(
    ("aspect", "counts"), [(Aspect.OPTION, True), (Aspect.DISABLED_PASS, False), (Aspect.PASS, False)]
)
def test_a_failure_behind_a_lost_pass_may_be_ours_so_that_change_does_not_count(aspect, counts):
    later = error("CodeGenVM cannot emit this operator")
    later = replace(later, identity=replace(later.identity, stage="build"))
    row = Experiment("remedy", ScriptChange(aspect, "LegalizeOps", "Change.", ""), Verdict(Answer.OTHER, "", later))
    assert Bypass(row).counts is counts


def test_the_answer_says_what_runs_outside_tvm_and_what_was_given_up():
    inside, outside = Mend("div", "", "Cast."), Mend("histc", "", "Run.", "PyTorch")
    assert wording.price([inside], "") == "Every operator runs in TVM. Nothing was given up."
    assert wording.price([inside, outside], "") == "It needs Python, since TVM calls PyTorch for `histc`."
    assert "Dynamic shapes were given up" in wording.price([inside], "Fix the shapes.")
