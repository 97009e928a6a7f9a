"""The leads to a cause that lie in an importer, where most of TVM's fixes are."""

from __future__ import annotations

import re

from reducer.experiments.experiment import Evidence
from reducer.findings.subject import Subject
from reducer.judging import messages
from reducer.probe.protocol import NUMPY, Raised, Shown
from reducer.result import Cause

_EXCERPT_LINES = 12
_CONVERTER_FRAME = re.compile(r"(\w+(?:translator|frontend)\.py:\d+) in (\w+)")


def _operators(subject: Subject) -> list[str]:
    names = subject.inspected.operators if subject.inspected else []
    return [name for name in dict.fromkeys(names) if name not in ("Constant", "getitem")]


def failing_converter(subject: Subject) -> Cause | None:
    signature, operators = subject.result.signature, _operators(subject)
    if signature.stage != "import":
        return None
    named = sorted(messages.operators(signature.message, signature.vocabulary))
    name = signature.operator or next((each[0] for each in (named, operators) if len(each) == 1), None)
    raised = subject.inspected.all(Raised) if subject.inspected else []
    frames = [
        f"{file.rpartition('/')[2]}:{line} in {function}" for each in raised for file, line, function in each.frames
    ]
    frame = _CONVERTER_FRAME.search("\n".join([*frames, signature.details]))
    evidence = f"The importer fails at `{frame[1]}`, in `{frame[2]}`" if frame else "The importer fails"
    return Cause(
        stage="import", name=name, evidence=(subject.table.seen(evidence + (f", on `{name}`." if name else ".")),)
    )


def ignored_attribute(subject: Subject) -> Cause | None:
    """One that changes what the model computes, and leaves the imported IR as it was."""
    importer, operators = subject.claim("build").importer, _operators(subject)
    if not importer or not subject.result.signature.comparison or len(operators) != 1:
        return None
    watch = subject.judge.watching(show=importer)
    for row in subject.table.curing("attribute"):
        imported, without = (
            subject.judge.run(text, watch).all(Shown) for text in (subject.script.text, row.change.text)
        )
        if imported and without == imported:
            name = row.change.name
            sentence = (
                f"Without `{name}` the imported IR is the same, and the result is right: the importer ignores it."
            )
            lines = [line for line in imported[0].after.splitlines() if line.strip() and not line.startswith("#")]
            excerpt = "\n".join(lines[:_EXCERPT_LINES])
            return Cause(stage="import", name=operators[0], evidence=(Evidence(sentence, (row,)),), after=excerpt)
    return None


def lone_operator(subject: Subject) -> Cause | None:
    """Its converter or its kernel is wrong; which, we cannot tell."""
    operators, signature = _operators(subject), subject.result.signature
    if not signature.comparison or len(operators) != 1:
        return None
    if not subject.claim("build").importer and signature.comparison.reference != NUMPY:
        return None
    evidence = [subject.table.seen(f"`{operators[0]}` alone gives the wrong result.")]
    skips = subject.table.rows("skip")
    if skips and not any(row.verdict.passes or row.verdict.is_unchecked for row in skips):
        sentence = f"Each of the {len(skips)} passes that change the module was skipped alone, and none cures it."
        evidence.append(Evidence(sentence, tuple(skips)))
    return Cause(name=operators[0], evidence=tuple(evidence))
