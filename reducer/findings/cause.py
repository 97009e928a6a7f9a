"""The cause as a report gives it: whose failure it is, the fault, its places, and the IR that it changes."""

from __future__ import annotations

import difflib
import itertools
from dataclasses import replace

from reducer.findings import fault as faults
from reducer.findings import owner, refusal, tuning_rules
from reducer.findings.fault import Fault
from reducer.findings.places import leads
from reducer.findings.subject import Subject
from reducer.probe.protocol import Shown, Work
from reducer.result import Cause, Stage

_EXCERPT_LINES = 12
_STAGES: dict[str, Stage] = {  # by the kind of a step, or by the name of a whole stage
    "converter": "import",
    "primitive": "schedule",
    "pass": "pass",
    "import": "import",
    "codegen": "codegen",
    "run": "run",
    "print": "print",
}


def find(subject: Subject) -> Cause:
    if theirs := owner.elsewhere(subject):
        return theirs
    signature, fault = subject.result.signature, faults.of_repro(subject.table)
    # An error that one step of TVM's raises about another's output is no missing feature.
    is_missing = signature.is_declined and (fault.is_symptom or fault.work is None)
    cause = Cause(
        subject.result.member.root,
        "unsupported" if is_missing else "bug",
        evidence=fault.evidence,
        suspects=fault.suspects,
        check=fault.check.broken if fault.check else "",
    )
    if not fault.check and (refused := refusal.of_a_pass(subject.table)):
        fault = Fault(Work("pass", signature.running_pass), is_symptom=True)
        cause = replace(cause, kind="refused", evidence=(refused,), suspects=())
    elif refused := refusal.of_the_program(subject.table):
        cause = replace(cause, kind="refused", evidence=(refused,))
    if fault.work and not signature.is_unjudged:
        stage = _STAGES.get(fault.work.name if fault.work.kind == "stage" else fault.work.kind)
        cause = replace(cause, stage=stage, name=_name(fault))
        if stage in ("pass", "schedule"):
            cause = _with_excerpts(subject, cause, fault.work.name)
    elif fault.operator:
        cause = replace(cause, name=fault.operator)
    with subject.context.degradations.tolerating("finding the place in TVM's source"):
        cause = replace(cause, places=leads.find(subject, fault))
    return tuning_rules.added_to(cause, subject)


def _name(fault: Fault) -> str | None:
    assert fault.work is not None
    if fault.work.kind == "legalization":  # the wrong value may be the code generator's too, so no step is named
        return fault.operator or fault.work.name
    step = fault.work.name if fault.work.kind != "stage" or fault.work.name == "codegen" else ""
    return " of ".join(filter(None, [step, fault.operator])) or None


def _shown(subject: Subject, name: str) -> Shown:
    """Of a pass that runs several times, the first run that changes the module, or else the last."""
    events = subject.judge.run(subject.script.text, subject.judge.watching(show=name)).all(Shown)
    pairs = [Shown(a.before, b.after) for a, b in itertools.pairwise(events) if a.before and b.after]
    return next((each for each in pairs if each.before != each.after), events[-1] if events else Shown())


def _with_excerpts(subject: Subject, cause: Cause, name: str) -> Cause:
    shown = _shown(subject, name)
    before, after = (
        [line for line in text.splitlines() if line.strip(" #") and line[0] != "#"]
        for text in (shown.before, shown.after)
    )
    if not after or subject.result.signature.running_pass == name:
        return replace(cause, before=_excerpt(before, 0)) if len(before) <= _EXCERPT_LINES else cause
    changes = [each for each in difflib.SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"]
    if not changes:
        return cause
    return replace(cause, before=_excerpt(before, changes[0][1]), after=_excerpt(after, changes[0][3]))


def _excerpt(lines: list[str], first_changed: int) -> str:
    start = max(0, min(first_changed - 2, len(lines) - _EXCERPT_LINES))
    kept = [line[:200] for line in lines[start : start + _EXCERPT_LINES]]
    if start + _EXCERPT_LINES < len(lines):
        kept.append("...")
    return "\n".join(["...", *kept] if start else kept)
