"""Let a script that passes guard the search. An edit that makes that one fail brings in a reason of its own to fail."""

from __future__ import annotations

from reducer.judging.judge import Judge
from reducer.judging.requirements import Candidate
from reducer.judging.verdict import Answer
from strategies.core.script import Script
from strategies.core.strategy import Strategy, candidate

_RECENT = 20  # passing scripts, of which the longest is used, since it asks the most of TVM


def spoils_a_passing_script(judge: Judge, strategy: Strategy, accepted: Candidate) -> bool:
    """Make the candidate's edits in a script that has passed, and return whether TVM then fails in another way."""
    if accepted.parent is None:
        return False
    for text in sorted(list(judge.cache.passing)[-_RECENT:], key=len, reverse=True):
        passing = Script(text, accepted.parent.facts)
        edits = strategy.propose(passing)
        chosen = [index for index, label in enumerate(edits.labels) if label in accepted.edits]
        if chosen and (edited := candidate(passing, edits.combine(chosen), strategy.tidy)):
            verdict = judge.verdict(edited.text)
            return verdict.answer is Answer.OTHER and verdict.sighting is not None
    return False
