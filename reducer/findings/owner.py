"""Whose failure it is. One that shows without TVM is not TVM's."""

from __future__ import annotations

import ast

from reducer.findings.subject import Subject
from reducer.formatting import formatted
from reducer.judging import messages
from reducer.judging.signature import Signature
from reducer.result import Cause
from strategies.core.libraries import member_of
from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.core.syntax import callee, expression
from strategies.shared import family

# What each importer does to a model with that model's own library.
_WITHOUT_TVM = {
    "from_exported_program": ("({}).run_decompositions()",),
    "from_onnx": ("onnx.checker.check_model({})", "onnx.shape_inference.infer_shapes({})"),
}


def elsewhere(subject: Subject) -> Cause | None:
    """None where the failure needs TVM."""
    signature = subject.result.signature
    package = next(iter(signature.packages), "")
    if member_of(subject.script.text) is None and not subject.result.needs:
        return Cause(package or None, evidence=("`repro.py` does not import TVM.",))
    if signature.stage != "import" or package in ("", "tvm_ffi") or family.in_use([package]):
        return None
    for text in _without_importer(subject.script):
        outcome = subject.judge.run(text)
        if member_of(text) is None and any(_is_alike(signature, each) for each in outcome.failures):
            plain = subject.judge.run_plainly(text)
            if plain.code == outcome.code and messages.appears_in(signature.message, plain.output):
                evidence = (
                    f"The same error, from the same place in {package}, shows in a script that does not import TVM."
                )
                return Cause(package, evidence=(evidence,), upstream=formatted(text))
    return None


def _without_importer(script: Script) -> list[str]:
    texts = []
    for call in script.all(ast.Call):
        for form in _WITHOUT_TVM.get(callee(call), ()) if call.args else ():
            if without := candidate(script, {call: expression(form.format(ast.unparse(call.args[0])))}):
                texts.append(without.text)
    return texts


def _is_alike(ours: Signature, theirs: Signature) -> bool:
    said = [messages.words(each.message, ours.variables) for each in (ours, theirs)]
    return (ours.name, ours.python[:1], said[0]) == (theirs.name, theirs.python[:1], said[1])
