"""Tell the pass that rejects a module from the one that made it so: where the repro and its twin part."""

from __future__ import annotations

from reducer.experiments import traces
from reducer.experiments.experiment import Evidence
from reducer.experiments.traces import Trace
from reducer.findings.subject import Subject
from reducer.judging.identity import is_verifier
from reducer.probe.protocol import Passed
from reducer.result import Cause


def maker(subject: Subject) -> Cause | None:
    rejecting = subject.result.signature.running_pass
    traced = traces.traces_of(subject.table) if rejecting else None
    if traced is None:
        return None
    for other in traced.passing:
        pairs = list(zip(traced.failing.outcome.all(Passed), other.outcome.all(Passed)))
        if any(mine.name != theirs.name for mine, theirs in pairs) or rejecting not in other.outcome.passes:
            continue
        found = _spoiling(pairs)
        if found is None and is_verifier(rejecting):
            found = _unscheduled(traced.failing, other, pairs) or _idle(pairs)
        if found:
            name, how = found
            sentence = f"`{rejecting}` only rejects what it is given. {how} ({other.row.change.words.rstrip('.')})."
            return Cause(stage="pass", name=name, evidence=(Evidence(sentence, (traced.failing.row, other.row)),))
    return None


def _spoiling(pairs: list[tuple[Passed, Passed]]) -> tuple[str, str] | None:
    """Lowering passes through states that the verifier rejects, but then it does so for both."""
    since = None
    for mine, theirs in pairs:
        since = (since or mine) if theirs.well_formed and not mine.well_formed else None
    if since is None or not since.changed:
        return None
    return since.name, f"From `{since.name}` on the module is ill-formed, unlike that of a script that passes"


def _unscheduled(failing: Trace, passing: Trace, pairs: list[tuple[Passed, Passed]]) -> tuple[str, str] | None:
    last = next(reversed(failing.works("rule")), None)
    name = next((mine.name for mine, _ in pairs if mine.name.endswith("ApplyDefaultSchedule")), None)
    if name and last in failing.ended("rule", "declined") and last not in passing.ended("rule", "declined"):
        return name, f"In `{name}` no rule schedules the function, as one does in a script that passes"
    return None


def _idle(pairs: list[tuple[Passed, Passed]]) -> tuple[str, str] | None:
    parting = [mine for mine, theirs in pairs if mine.changed != theirs.changed]
    if len(parting) != 1:
        return None
    how = "changes the module, and not that" if parting[0].changed else "leaves the module as it is, and changes that"
    return parting[0].name, f"`{parting[0].name}` alone {how} of a script that passes"
