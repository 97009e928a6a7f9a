"""The requirements that a reduction learns as it goes. Each holds for every form of the input, so none is unlearned."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reducer.judging.purposes import Purpose
from reducer.judging.requirements import Candidate, Requirement
from reducer.probe.protocol import Called
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.neighbours import MUTATIONS, neighbours_of
from strategies.checks import whole_text
from strategies.core.script import Script

if TYPE_CHECKING:
    from reducer.judging.judge import Judge

_MOST_PLACES = 3  # at which one change is tried


@dataclass(frozen=True)
class Lesson(Requirement):
    """It is asked only of a candidate that has shown the failure, since `holds` takes runs of its own."""

    @property
    def loss(self) -> str:
        """What has become of a script that breaks it, as the end of a sentence."""
        return "has lost a cure of the input"

    def applies_to(self, candidate: Candidate) -> bool:
        return True

    def holds(self, judge: Judge, script: Script) -> bool:
        return True

    def learned_from(self, by: str) -> Lesson:
        """Return what to require from now on, given the strategy whose step first broke this."""
        return self


@dataclass(frozen=True)
class NeverEdit(Lesson):
    """This edit has once made the script pass, so a script that fails in spite of it has another bug."""

    by: str
    label: str

    def allows(self, candidate: Candidate) -> bool:
        return candidate.by != self.by or self.label not in candidate.edits

    def applies_to(self, candidate: Candidate) -> bool:
        return False  # `allows` has decided, so the judge need not parse the script again for `holds`


@dataclass(frozen=True)
class FailsAfresh(Lesson):
    """A fresh process has to confirm each success of a strategy that has misled the quick test."""

    by: str = ""

    @property
    def loss(self) -> str:
        return "does not hold in a fresh process"

    def applies_to(self, candidate: Candidate) -> bool:
        return candidate.by == self.by

    def holds(self, judge: Judge, script: Script) -> bool:
        return judge.confirm(whole_text(script)) is not None

    def learned_from(self, by: str) -> Lesson:
        return FailsAfresh(by)


@dataclass(frozen=True)
class SameCalls(Lesson):
    """Where nothing can show that an edit keeps the bug, a script may only leave out calls into TVM."""

    digests: tuple[str, ...]

    @classmethod
    def made_by(cls, judge: Judge, script: Script) -> SameCalls:
        calls = judge.run(script.text, judge.watching(Purpose.RECORD_CALLS)).all(Called)
        return cls(tuple(sorted({each.digest for each in calls})))

    @property
    def loss(self) -> str:
        return "has changed what TVM is asked, and nothing shows that it is still the same bug"

    def holds(self, judge: Judge, script: Script) -> bool:
        return set(SameCalls.made_by(judge, script).digests) <= set(self.digests)


@dataclass(frozen=True)
class PassesOnGoodBuild(Lesson):
    """The script has to pass on the build that `--good` names."""

    def holds(self, judge: Judge, script: Script) -> bool:
        return judge.good is None or judge.on_build(judge.good).verdict(whole_text(script)).passes


@dataclass(frozen=True)
class PassesWithRightValues(Lesson):
    """The script's own check has to pass once it is handed the reference's values."""

    def holds(self, judge: Judge, script: Script) -> bool:
        return not judge.run(whole_text(script), judge.watching(Purpose.TRY_RIGHT_VALUES)).code


@dataclass(frozen=True)
class PassesWithoutPass(Lesson):
    """The script has to pass when the pass that it fails in is skipped."""

    name: str

    def holds(self, judge: Judge, script: Script) -> bool:
        return judge.verdict(script.text, judge.watching(Purpose.NAME_FAILURE, skip=self.name)).passes


@dataclass(frozen=True)
class NeedsWrongOperator(Lesson):
    """The failure has to go once the frontend computes what TVM gets wrong of this operator."""

    operator: str

    @property
    def loss(self) -> str:
        return f"has made the failure independent of `{self.operator}`"

    def holds(self, judge: Judge, script: Script) -> bool:
        return not judge.criterion.shows_symptom(judge.corrected(script.text, (self.operator,)))


@dataclass(frozen=True)
class CuredBy(Lesson):
    """A change that made an earlier script pass has to make this one pass too."""

    aspect: str  # the value of an `Aspect`
    was: str
    name: str
    noun: str = ""

    @classmethod
    def change(cls, change: ScriptChange) -> CuredBy:
        return cls(change.aspect.value, change.was, change.name, change.noun)

    def holds(self, judge: Judge, script: Script) -> bool:
        aspect = Aspect(self.aspect)
        others = neighbours_of(script, [aspect], for_twin=aspect in MUTATIONS)
        same = (each for each in others if CuredBy.change(each) == self)
        return any(judge.verdict(each.text).passes for each in itertools.islice(same, _MOST_PLACES))
