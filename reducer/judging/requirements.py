"""What a candidate must show besides the input's failure. Each requirement is plain data, so that it can be saved."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.probe.protocol import UNFIT_BLOCK, Checked, Hazard
from strategies.core.script import Script
from strategies.core.size import count_tokens
from strategies.core.syntax import callee
from strategies.ir import misuse

_BADLY = "an exit code other than 0"


@dataclass(frozen=True)
class Candidate:
    """A script that may replace the current one, and the step that made it."""

    script: Script
    parent: Script | None = None
    by: str = ""  # the id of a strategy, or the name of another move
    edits: tuple[str, ...] = ()  # the labels of the strategy's edits

    @property
    def is_shorter(self) -> bool:
        """One that only has smaller numbers or names is not worth a second, longer try."""
        return self.parent is None or count_tokens(self.script.text) < count_tokens(self.parent.text)


@dataclass(frozen=True)
class Requirement:
    """One condition on a candidate. A subclass overrides the question that it has an answer to."""

    _KINDS: ClassVar[dict[str, type[Requirement]]] = {}  # `state.json` holds these names, so they have to stay

    def __init_subclass__(cls) -> None:
        Requirement._KINDS[cls.__name__] = cls

    def allows(self, candidate: Candidate) -> bool:
        """Return whether the candidate is worth a run."""
        return True

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        """Return why this failure of a candidate's run does not count, or "" where it does."""
        return ""

    def to_json(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, **dataclasses.asdict(self)}

    @staticmethod
    def from_json(fields: Mapping[str, Any]) -> Requirement:
        values = {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
        del values["kind"]
        return Requirement._KINDS[fields["kind"]].from_values(values)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Requirement:
        """Make the requirement from its saved fields. A subclass overrides this if they hold dataclasses."""
        return cls(**values)


@dataclass(frozen=True)
class Valid(Requirement):
    """The input's model or module is valid, so a candidate's has to be."""

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        return f"it is not valid: {outcome.invalid}" if outcome.invalid else ""


@dataclass(frozen=True)
class NoNewMisuse(Requirement):
    """An edit may not misuse TIR in a way that TVM's verifier lets pass."""

    def allows(self, candidate: Candidate) -> bool:
        return candidate.parent is None or not misuse.is_added(candidate.parent, candidate.script)


@dataclass(frozen=True)
class NoNewHazards(Requirement):
    """A candidate may have only the hazards that the input has on the way to its failure."""

    allowed: tuple[Hazard, ...] = ()

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Requirement:
        return cls(tuple(Hazard(**each) for each in values["allowed"]))

    @classmethod
    def beyond(cls, outcome: Outcome, failure: Sighting, also: tuple[Hazard, ...] = ()) -> NoNewHazards:
        return cls(tuple(sorted({*outcome.hazards(failure), *also})))

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        harmless = {*self.allowed, *(dataclasses.replace(each, only_for_some_inputs=True) for each in self.allowed)}
        if not failure.comparison:
            harmless.add(Hazard(UNFIT_BLOCK))
        added = outcome.hazards(failure) - harmless
        return f"it has {' and '.join(map(str, sorted(added)))}" if added else ""


@dataclass(frozen=True)
class SameEnding(Requirement):
    """A script that goes on after its failure has to end as the input does, or it would fail after any fix too."""

    endings: tuple[str, ...]

    @classmethod
    def as_in(cls, outcome: Outcome, failure: Sighting) -> SameEnding:
        errors = {each.name for each in outcome.failures if each.fatal and each is not failure} - {"SystemExit"}
        return cls(tuple(sorted({*errors, _BADLY} if outcome.code else errors)))

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        if failure.fatal:
            return ""
        if added := set(SameEnding.as_in(outcome, failure).endings) - {*self.endings, _BADLY}:
            return f"it then fails with {min(added)}, as the input does not"
        return "it exits with 0, as the input does not" if _BADLY in self.endings and not outcome.code else ""


@dataclass(frozen=True)
class Mentions(Requirement):
    """The failure has to hold the user's `--signature`, unless only our own audit has found it."""

    pattern: str

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        return "" if failure.audited or failure.contains(self.pattern) else "--signature is not in it"


@dataclass(frozen=True)
class SameOperator(Requirement):
    """A wrong result has to come from the operator that it came from in the input."""

    operator: str  # empty where it was looked for and not found

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        if not self.operator or not failure.comparison:
            return ""
        blamed = failure.comparison.culprit
        is_same = blamed == self.operator if blamed else self.operator in outcome.operators
        return "" if is_same else f"the wrong result is not that of {self.operator}"


@dataclass(frozen=True)
class SameFault(Requirement):
    """The first step that goes wrong in the input has to go wrong in a candidate too."""

    work: str  # the kind of step
    name: str
    broken: str  # the check that it fails

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        steps = [each for each in outcome.all(Checked) if (each.work.kind, each.work.name) == (self.work, self.name)]
        # To compare values takes a run of its own, so that is left to the check of the result.
        is_kept = any(self.broken in (each.broken, "values") for each in steps)
        return "" if is_kept else f"`{self.name}` does not go wrong in it"


@dataclass(frozen=True)
class SameSteps(Requirement):
    """A wrong result keeps the passes and primitives that it needed before any edit to its IR."""

    names: tuple[str, ...]

    def allows(self, candidate: Candidate) -> bool:
        return not self.names or set(map(callee, candidate.script.nodes)).issuperset(self.names)
