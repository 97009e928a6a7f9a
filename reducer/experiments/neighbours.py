"""Run the neighbours of the result: leave out one ingredient, or vary one thing."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from reducer.experiments.table import Kind, Table, by_the_judge
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.neighbours import INGREDIENTS, VARIATIONS, neighbours_of

_MOST_REMOVALS, _MOST_VARIATIONS = 30, 14


def _variations(table: Table) -> list[ScriptChange]:
    """Share a fixed number of runs evenly among the things that can be varied."""
    every = list(neighbours_of(table.case.script, VARIATIONS))
    groups = [list(group) for _, group in itertools.groupby(every, lambda each: each.what)]
    in_turn = [each for each in itertools.chain(*itertools.zip_longest(*groups)) if each][:_MOST_VARIATIONS]
    return [each for each in every if each in in_turn]


def _verdict(table: Table, change: ScriptChange) -> Verdict:
    """A build for `c` ends with a text, and so never comes to what fails after the passes for another target."""
    found = by_the_judge(table, change)
    if _is_our_mistake(table.signature, found.sighting):
        return Verdict(Answer.INVALID, found.reason)
    only_writes = change.aspect is Aspect.TARGET and change.name == "c" and not table.signature.running_pass
    if found.passes and only_writes and table.signature.stage == "build":
        return Verdict(Answer.UNCHECKED, "for this target TVM only writes source code, which was not compiled")
    return found


def _is_our_mistake(signature: Sighting, other: Sighting | None) -> bool:
    """Return whether a change has made a program that cannot be written down, or arguments that do not fit it."""
    if other is None or other.kind != "exception" or other.stage == signature.stage:
        return False
    return not other.stage or (other.stage == "run" and other.name in ("TypeError", "ValueError"))


def _first(most: int | None, aspects: Iterable[Aspect]) -> Kind:
    return Kind(lambda table: itertools.islice(neighbours_of(table.case.script, aspects), most), _verdict)


REMOVAL = _first(_MOST_REMOVALS, INGREDIENTS)
TARGET = _first(None, [Aspect.TARGET])
VARIATION = Kind(_variations, _verdict)
