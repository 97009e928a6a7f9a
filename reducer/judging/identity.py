"""The parts of a failure that `likeness.py` compares."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from reducer.judging.messages import Wording

Kind = Literal["signal", "exception", "mismatch", "structure", "hang", "test"]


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
