"""One small change to a script."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    what: str  # the kind of thing that it changes: operator, option, pass, dtype...
    name: str  # which one goes; or its new value
    words: str  # a sentence that says all that it does
    text: str  # the changed script
    was: str = ""  # the old value
    skip: str = ""  # a pass that our hooks leave out, so that the text stays as it was
