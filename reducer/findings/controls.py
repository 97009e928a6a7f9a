"""Remove each remaining ingredient alone, and see what happens."""

from __future__ import annotations

from reducer.findings.subject import Subject
from reducer.result import Control
from strategies import ingredients

_MOST = 30


def find(subject: Subject) -> list[Control]:
    removals = ingredients.removals(subject.script)[:_MOST]
    verdicts = subject.describe_all([(removal.text, None) for removal in removals])
    return [Control(each.kind, _public(each.name), *verdict) for each, verdict in zip(removals, verdicts)]


def _public(name: str) -> str:
    """`op.` is only how we spell an ONNX operator as Python."""
    return name.removeprefix("op.").replace("torch.ops.aten.", "aten.")
