"""A change to the user's script, with how far it gets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from reducer.experiments.experiment import Experiment
from reducer.judging.verdict import Answer
from reducer.probe.protocol import Mend
from strategies.changes.change import Aspect


@dataclass(frozen=True)
class Bypass:
    """A change to the user's script that gets it past this failure, though perhaps only as far as another."""

    row: Experiment
    mends: tuple[Mend, ...] = ()  # where it converts some nodes of the model in another way
    gives_up: str = ""  # a sentence, where it takes something from the whole model

    @property
    def counts(self) -> bool:
        """Return whether the script passes or gets further. What follows a lost pass may be of our own making."""
        verdict = self.row.verdict
        if self.mends:
            return verdict.answer in (Answer.PASSES, Answer.OTHER, Answer.UNCHECKED)
        later = verdict.sighting if verdict.answer is Answer.OTHER else None
        gets_further = later is not None and bool(later.stage or later.comparison)
        return verdict.passes or (gets_further and self.row.change.aspect is Aspect.OPTION)

    @property
    def shortfall(self) -> str:
        """What it does, and how far the script then gets; empty where it passes."""
        if self.row.verdict.passes:
            return ""
        return (
            f"{self.row.change.words} {self.row.verdict.reason[:1].upper()}{self.row.verdict.reason[1:].rstrip('.')}."
        )

    @property
    def partial_script(self) -> str:
        """Return the changed script, where it gets only part of the way."""
        return "" if self.row.verdict.passes else self.row.change.text


def outside_tvm(mends: Iterable[Mend]) -> list[str]:
    return list(dict.fromkeys(each.operator for each in mends if each.library))
