"""In the place of an importer, do only what it does to the model with the model's own library."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from reducer.experiments.table import Kind, Table
from reducer.judging import messages
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.verdict import Answer, Verdict
from strategies.changes.change import Aspect, ScriptChange
from strategies.core.libraries import member_of
from strategies.core.strategy import candidate
from strategies.core.syntax import callee, expression

_WITHOUT_TVM = {
    "from_exported_program": ("({}).run_decompositions()",),
    "from_onnx": ("onnx.checker.check_model({})", "onnx.shape_inference.infer_shapes({})"),
}


def changes(table: Table) -> Iterator[ScriptChange]:
    script = table.case.script
    for importer, forms in _WITHOUT_TVM.items():
        for call in (each for each in script.all(ast.Call) if callee(each) == importer and each.args):
            for form in forms:
                without = candidate(script, {call: expression(form.format(ast.unparse(call.args[0])))})
                if without and member_of(without.text) is None:
                    words = f"Run `{form.format('model')}` in the place of `{importer}`."
                    yield ScriptChange(Aspect.IMPORT, importer, words, without.text)


def verdict(table: Table, change: ScriptChange) -> Verdict:
    """The same failure is then the same error from the same place, since no frame of TVM's can be above it."""
    judge, signature = table.case.judge, table.signature
    outcome = judge.run(change.text)
    if not any(is_same_failure(signature, each, Relation.OTHER_BUILD) for each in outcome.failures):
        return judge.criterion.verdict(outcome)
    plain = judge.run_plainly(change.text)
    if plain.code == outcome.code and messages.appears_in(signature.message, plain.output):
        return Verdict(Answer.SAME)
    return Verdict(Answer.UNCHECKED, "a fresh process does not agree with the run under our hooks")


KIND = Kind(changes, verdict, is_enough=lambda found: found.is_same)
