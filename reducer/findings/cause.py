"""The guilty step, which is often not the one that fails.

Each lead is a function that names a step with the runs that show it, or gives None. The first that answers is taken,
so those with the most direct evidence come first.
"""

from __future__ import annotations

import difflib
import itertools
import re
from dataclasses import replace
from typing import Literal

from reducer.experiments.experiment import Evidence, Experiment
from reducer.findings import importers, owner, parting, tuning_rules
from reducer.findings.places import leads
from reducer.findings.subject import Subject
from reducer.judging import frames, messages
from reducer.judging.identity import is_verifier
from reducer.judging.purposes import Purpose
from reducer.probe.protocol import Entering, Passed, Shown
from reducer.result import Cause
from strategies.changes.change import Aspect
from strategies.shared import record

_NOT_LEGALIZED = re.compile(r"CodeGenVM cannot (emit|handle) this")
_REJECTED_SOURCE = re.compile(r"\blib\d+\.\w+:\d+:\d+: error")
_HOLDS_PASSES = re.compile(r"\w*pipeline|sequential")
_EXCERPT_LINES = 12
_STAGES: dict[str, Literal["codegen", "run", "print"]] = {
    "build": "codegen",
    "export": "codegen",
    "run": "run",
    "print": "print",
}


def find(subject: Subject) -> Cause:
    if theirs := owner.elsewhere(subject):
        return theirs
    cause = guilty_step(subject)
    with subject.context.degradations.tolerating("finding the place in TVM's source"):
        cause = replace(cause, places=leads.find(subject, cause))
    return tuning_rules.added_to(_with_excerpts(subject, cause), subject)


def guilty_step(subject: Subject) -> Cause:
    """Without the places, which take longer to find."""
    return subject.table.once("guilty step", lambda: owner.elsewhere(subject) or _by_the_leads(subject))


def _by_the_leads(subject: Subject) -> Cause:
    signature = subject.result.signature
    every = (
        _breach,
        importers.mistyping_converter,
        importers.failing_converter,
        _primitive,
        _disabled_pass,
        _spoiling_pass,
        _scripts_pass,
        parting.maker,
        _failing_pass,
        _not_legalized,
        _code_generator,
        _tvms_own_primitive,
        importers.ignored_attribute,
        importers.wrong_operator,
        _skipped_pass,
        importers.lone_operator,
    )
    is_judged = not signature.is_unjudged and signature.kind != "test"
    found = next(filter(None, (lead(subject) for lead in every if is_judged)), None)
    cause = found or Cause(stage=None if signature.running_pass else _STAGES.get(signature.stage))
    # An error that one step of TVM's raises about another's output is no missing feature.
    is_own_words = cause.stage != "pass" or cause.name == signature.running_pass
    return replace(
        cause, owner=subject.result.member.root, kind="unsupported" if signature.is_declined and is_own_words else "bug"
    )


def _removals(subject: Subject, aspect: Aspect) -> list[Experiment]:
    """For passes and primitives, the last first."""
    return [row for row in subject.table.rows("removal") if row.change.aspect is aspect]


def _passed(subject: Subject) -> list[Passed]:
    return subject.inspected.all(Passed) if subject.inspected else []


def _guilty_pass(name: str, sentence: str, *rows: Experiment) -> Cause:
    return Cause(stage="pass", name=name, evidence=(Evidence(sentence, rows),))


def _steps(subject: Subject) -> list[record.Step]:
    """A failure that reads stray memory need not show in the run that is inspected."""
    outcome = subject.inspected or subject.judge.latest_outcome(subject.script.text)
    return outcome.record.chain(subject.result.signature.last_step) if outcome else []


def _breach(subject: Subject) -> Cause | None:
    breach = subject.result.signature.breach
    if breach is None:
        return None
    if breach.rule == "same structure":
        is_printed = any(isinstance(step, record.Reparse) for step in _steps(subject))
        return Cause(stage="print" if is_printed and not breach.guilty else None)
    if not breach.guilty:
        return Cause(
            stage="import", evidence=(subject.table.seen("The module is ill-formed as the importer returns it."),)
        )
    if breach.rule == "types":
        sentence = f"Across `{breach.guilty}`, `{breach.detail}`."
    else:
        sentence = f"TVM's verifier accepts the module before `{breach.guilty}`, and rejects it afterwards."
    return _guilty_pass(breach.guilty, sentence, subject.table.baseline)


def _primitive(subject: Subject) -> Cause | None:
    primitives = [step for step in _steps(subject) if isinstance(step, record.Primitive)]
    if not primitives:
        return None
    name = primitives[-1].function
    if subject.result.signature.stage == "primitive":
        inside = subject.table.seen(f"The failure is inside the primitive `{name}`.")
        return Cause(stage="schedule", name=name, evidence=(inside,))
    last = next(iter(_removals(subject, Aspect.PRIMITIVE)), None)
    if subject.result.signature.comparison and last and last.verdict.passes and f".{name}(" in last.change.name:
        sentence = f"The schedule gives the right result up to its last primitive, `{name}`, and a wrong one after it."
        return Cause(stage="schedule", name=name, evidence=(Evidence(sentence, (last,)),))
    return None


def _disabled_pass(subject: Subject) -> Cause | None:
    curing = [row for row in _removals(subject, Aspect.DISABLED_PASS) if row.verdict.passes]
    if len(curing) != 1:
        return None
    name = curing[0].change.name
    sentence = f"The script disables `{name}`, which the build needs: with that pass enabled, the script passes."
    return _guilty_pass(name, sentence, *curing)


def _spoiling_pass(subject: Subject) -> Cause | None:
    """Only among the script's own passes: lowering goes through states that the verifier rejects."""
    rows = {row.change.name: row for row in _removals(subject, Aspect.PASS)}
    for event in _passed(subject):
        row = rows.get(event.name.rpartition(".")[2])
        if row is None or row.verdict.is_same or row.verdict.is_unchecked:
            continue
        is_lasting = event.name == subject.claim("ill_formed_after")
        if (event.retyped or is_lasting) and _spoils_the_input(subject, event):
            harm = f"`{event.retyped}`" if event.retyped else "TVM's verifier rejects the module"
            effect = "the script passes" if row.verdict.passes else "this failure does not show"
            return _guilty_pass(event.name, f"After `{event.name}`, {harm}. Without that pass {effect}.", row)
    return None


def _spoils_the_input(subject: Subject, spoiling: Passed) -> bool:
    """The search may have dropped an earlier pass that this one relies on, and then the harm is of our making."""
    judge = subject.case.source
    events = judge.run(judge.runner.input.text, judge.watching(Purpose.CHECK_PASSES)).all(Passed)
    same = [event for event in events if event.name == spoiling.name]
    return any(event.retyped if spoiling.retyped else not event.well_formed for event in same)


def _scripts_pass(subject: Subject) -> Cause | None:
    """The last pass before a build that fails or gives a wrong result."""
    last = next(iter(_removals(subject, Aspect.PASS)), None)
    if last is None or not last.verdict.passes or is_verifier(last.change.name):
        return None
    if not any(isinstance(step, record.Build) for step in _steps(subject)):
        return None
    name = last.change.name
    return _guilty_pass(
        name, f"The module as it stands before `{name}` builds and passes; after it, it does not.", last
    )


def _failing_pass(subject: Subject) -> Cause | None:
    name = subject.result.signature.running_pass
    if not name or is_verifier(name) or _HOLDS_PASSES.fullmatch(name):
        return None
    evidence = [subject.table.seen(f"The failure is inside `{name}`.")]
    entries = subject.inspected.all(Entering) if subject.inspected else []
    if entries and entries[-1].well_formed and subject.result.member.verifiers:
        evidence.append(subject.table.seen("TVM's verifier accepts the module that this pass is given."))
    return Cause(stage="pass", name=name, evidence=tuple(evidence))


def _not_legalized(subject: Subject) -> Cause | None:
    message = subject.result.signature.message
    operators = sorted(messages.operators(message, frozenset()))
    if not _NOT_LEGALIZED.search(message) or not operators:
        return None
    after = _shown(subject, "LegalizeOps").after
    left = [name for name in operators if re.search(rf"R\.(\w+\.)?{name}\(", after)]
    if not left:
        return None
    if late := _late_shape(subject, left[0]):
        sentence = (
            f"`LegalizeOps` leaves `{left[0]}`, which then has an operand of unknown shape. "
            f"`{late}` makes that shape known only afterwards, and nothing legalizes the operator again."
        )
        return _guilty_pass(late, sentence, subject.table.baseline)
    sentence = f"`{left[0]}` is still in the module after `LegalizeOps`, and the code generator cannot emit it."
    return _guilty_pass("LegalizeOps", sentence, subject.table.baseline)


def _late_shape(subject: Subject, operator: str) -> str:
    """The pass that makes the shapes of this operator's operands known, after the last legalization."""
    passed = _passed(subject)
    last = max((index for index, each in enumerate(passed) if each.name == "LegalizeOps"), default=len(passed))
    waits = [(each.name, operator in [name.rpartition(".")[2] for name in each.shapeless]) for each in passed[last:]]
    if not waits or not waits[0][1]:
        return ""
    return next((name for name, is_waiting in waits if not is_waiting), "")


def _code_generator(subject: Subject) -> Cause | None:
    signature = subject.result.signature
    if signature.stage != "export" or not _REJECTED_SOURCE.search(signature.message):
        return None
    evidence = subject.table.seen("The compiler finds an error in the source that TVM has generated.")
    return Cause(stage="codegen", name="codegen", evidence=(evidence,))


def _tvms_own_primitive(subject: Subject) -> Cause | None:
    """MetaSchedule applies primitives in threads, whose errors come with their frames."""
    functions = [frames.short(each) for each in messages.quoted_functions(subject.result.signature.message)]
    for called, caller in itertools.pairwise(functions):
        if "ScheduleNode::" in called and "ScheduleNode::" not in caller:
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", called.rpartition("::")[2]).lower()
            sentence = f"TVM applies the primitive `{name}` in `{caller}`, and that primitive refuses."
            return Cause(stage="schedule", name=name, evidence=(subject.table.seen(sentence),))
    return None


def _skipped_pass(subject: Subject) -> Cause | None:
    signature = subject.result.signature
    if signature.kind == "hang" or signature.stage == "print":
        return None
    rows, curing = subject.table.rows("skip"), subject.table.curing("skip")
    if len(curing) != 1 or is_verifier(curing[0].change.name):
        return None
    name = curing[0].change.name
    if any(row.verdict.is_unchecked for row in rows):
        return _guilty_pass(name, f"With `{name}` skipped, the script passes.", *curing)
    sentence = f"Of the {len(rows)} passes that change the module, `{name}` is the only one whose skipping cures it."
    return _guilty_pass(name, sentence, *rows)


def _shown(subject: Subject, name: str) -> Shown:
    """Of a pass that runs several times, the first run that changes the module, or else the last."""
    events = subject.judge.run(subject.script.text, subject.judge.watching(show=name)).all(Shown)
    pairs = [Shown(a.before, b.after) for a, b in itertools.pairwise(events) if a.before and b.after]
    return next((each for each in pairs if each.before != each.after), events[-1] if events else Shown())


def _with_excerpts(subject: Subject, cause: Cause) -> Cause:
    if cause.stage not in ("pass", "schedule") or not cause.name:
        return cause
    ran = [each.name for each in _passed(subject)]
    shown = _shown(subject, next((name for name in ran if name.endswith(f".{cause.name}")), cause.name))
    before, after = (
        [line for line in text.splitlines() if line.strip(" #") and line[0] != "#"]
        for text in (shown.before, shown.after)
    )
    if not after or subject.result.signature.running_pass == cause.name:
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
