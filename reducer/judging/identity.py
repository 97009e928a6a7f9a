"""What makes two failures the same, and nothing else."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from reducer.judging import frames
from reducer.judging.messages import Wording

Kind = Literal["signal", "exception", "mismatch", "structure", "hang", "test"]
_DISTINCT_STAGES = ("run", "print")  # the same error in a step of another kind is another failure


def is_verifier(pass_name: str) -> bool:
    """Such a pass changes nothing. It rejects, most often rightly, what an earlier step has made."""
    return bool(re.search(r"Verif|Checker|Validat", pass_name))


@dataclass(frozen=True)
class Identity:
    kind: Kind
    name: str  # of the signal, the exception's type, the comparing function, or the structural property
    running_pass: str = ""
    stage: str = ""  # the kind of step that failed, if one did
    native: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    recursion: bool = False  # the frames are a set that repeats, not the top of the stack
    wording: Wording = field(default_factory=Wording)
    # Of a broken property:
    nature: str = ""  # how a result is wrong, or which part of a structure is
    culprit: str = ""  # the operator or the pass that makes it so, where that is known
    tolerances: str | None = None  # None where they are ours, and follow the values
    digest: str = ""  # of what a check that we cannot judge looked at, which must then stay the same

    @property
    def key(self) -> str:
        """The same from one run to the next, since it has a message's words and not its numbers."""
        said = (self.wording.words(), sorted(self.wording.operators))
        return hashlib.sha256(repr((replace(self, wording=Wording()), said)).encode()).hexdigest()

    def matches(self, other: Identity, loosely: bool = False) -> bool:
        """Whether `other` is this failure. Strictly while reducing; loosely only to group a batch."""
        if self.kind == other.kind == "mismatch":
            return self._compares_alike(other, loosely)
        if (self.kind, self.name, self.running_pass) != (other.kind, other.name, other.running_pass):
            return False
        if self.kind == "structure":
            return (self.culprit, self.nature) == (other.culprit, other.nature)
        if self.stage != other.stage and (self.stage in _DISTINCT_STAGES or other.stage in _DISTINCT_STAGES):
            return False
        if self.recursion or other.recursion:
            mine, theirs = {*self.native, *self.python}, {*other.native, *other.python}
            return self.recursion == other.recursion and 2 * len(mine & theirs) >= min(len(mine), len(theirs))
        depth = 2 if loosely else frames.TOP
        if (self.native[:depth], self.python[:depth]) != (other.native[:depth], other.python[:depth]):
            return False
        if self.digest and self.name == "AssertionError" and not loosely:
            return self.digest == other.digest  # its words are the test runner's, and the digest has the statement
        return self.wording.matches(other.wording, loosely) and (loosely or self.digest == other.digest)

    def _compares_alike(self, other: Identity, loosely: bool) -> bool:
        if loosely:
            return self.culprit == other.culprit and (bool(self.culprit) or self.nature == other.nature)
        if None not in (self.tolerances, other.tolerances) and self.tolerances != other.tolerances:
            return False
        return (self.nature, self.digest) == (other.nature, other.digest)
