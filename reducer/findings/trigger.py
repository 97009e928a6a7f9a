"""The trigger as a rule: vary the result in a fixed number of runs, and say what the outcomes support."""

from __future__ import annotations

import collections
import itertools

from reducer.findings.subject import Subject
from reducer.result import Trigger, Variation
from strategies import variations

_MOST_RUNS = 14


def find(subject: Subject) -> Trigger:
    signature = subject.result.signature
    is_slow = signature.kind in ("hang", "test") or subject.judge.criterion.setting.mode != "fork"
    if is_slow or signature.is_unjudged or subject.result.status == "budget":
        return Trigger()
    groups = variations.of(subject.script)
    in_turn = [each for each in itertools.chain(*itertools.zip_longest(*groups)) if each][:_MOST_RUNS]
    chosen = [each for group in groups for each in group if each in in_turn]
    verdicts = subject.describe_all([(each.text, None) for each in chosen])
    rows = [Variation(each.what, each.value, *verdict) for each, verdict in zip(chosen, verdicts)]
    outcomes: dict[str, dict[str, bool]] = collections.defaultdict(dict)
    for each, row in zip(chosen, rows):
        outcomes[each.what].setdefault(each.was, True)
        if row.verdict in ("same failure", "passes"):
            outcomes[each.what][each.value] = row.verdict == "same failure"
    rules = [rule(what, known) for what, known in outcomes.items() if len(known) > 1]
    return Trigger(tuple(row for row in rows if row.verdict != "not a valid program"), tuple(rules))


def rule(what: str, outcomes: dict[str, bool]) -> str:
    """`outcomes` says for each value tried whether the script fails with it."""
    is_numeric = all(value.isdigit() for value in outcomes)
    values = sorted(outcomes, key=int) if is_numeric else list(outcomes)
    failing, passing = ([value for value in values if outcomes[value] is fails] for fails in (True, False))
    if not passing:
        return f"It fails for each {what} tried ({', '.join(failing)})."
    for factor in range(2, 9) if is_numeric and min(len(failing), len(passing)) > 1 else ():
        if all(outcomes[value] == bool(int(value) % factor) for value in values):
            return f"It fails for each {what} tried that is no multiple of {factor} ({', '.join(failing)})."
    return f"It fails for the {what} {', '.join(failing)}, and passes for {', '.join(passing)}."
