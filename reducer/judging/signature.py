"""A failure's identity."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from reducer.judging import frames, messages
from strategies.shared.record import Breach, Comparison

Kind = Literal["signal", "exception", "mismatch", "structure", "hang", "test"]
OUT_OF_MEMORY = "out of memory"
_UNSUPPORTED = re.compile(
    r"(?i)not (yet |currently )?(supported|implemented)|unsupported|only supports?|n[o']t support"
)
_DISTINCT_STAGES = ("run", "print")  # the same error in a step of another kind is another failure


@dataclass(frozen=True)
class Signature:
    """How one run failed. Two runs show the same failure where their signatures match."""

    kind: Kind
    name: str  # of the signal, the exception's type, the comparing function, or the structural property
    running_pass: str = ""
    native: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    message: str = ""
    recursion: bool = False  # the frames are a set that repeats, not the top of the stack
    comparison: Comparison | None = None
    breach: Breach | None = None
    operands: str = ""  # a digest of what a check that we cannot judge looked at, which must then stay the same
    stage: str = ""  # the kind of step that failed, if one did
    # Not part of the identity:
    step: int | None = None
    fatal: bool = True  # it ends the script
    audited: bool = False  # we found it after the script had ended, and not in a comparison of the script's
    in_child: bool = False
    frozen: tuple[str, ...] = ()  # the statements of the script's own check
    source: Literal["tvm", "library", "script"] = "tvm"
    packages: tuple[str, ...] = ()  # of each Python frame
    operator: str = ""  # the one that an importer was converting
    variables: frozenset[str] = frozenset()  # names that the script chose, masked in messages
    vocabulary: frozenset[str] = frozenset()  # the operators of its model, which a message may name
    details: str = ""  # all the frames and crash output, for `--signature` to search

    def matches(self, other: Signature, loosely: bool = False) -> bool:
        """Whether `other` is this failure. Strictly while reducing; loosely only to group a batch."""
        if loosely and self.is_unjudged and other.is_unjudged and self.vocabulary != other.vocabulary:
            return False  # a check that we cannot judge says nothing else about which bug it is
        if self.comparison and other.comparison:
            return self._compares_alike(other, loosely)
        if (self.kind, self.name, self.running_pass) != (other.kind, other.name, other.running_pass):
            return False
        if self.breach and other.breach:
            return (self.breach.guilty, self.breach.part) == (other.breach.guilty, other.breach.part)
        if self.stage != other.stage and (self.stage in _DISTINCT_STAGES or other.stage in _DISTINCT_STAGES):
            return False
        if self.recursion or other.recursion:
            mine, theirs = {*self.native, *self.python}, {*other.native, *other.python}
            return self.recursion == other.recursion and 2 * len(mine & theirs) >= min(len(mine), len(theirs))
        depth = 2 if loosely else frames.TOP
        if (self.native[:depth], self.python[:depth]) != (other.native[:depth], other.python[:depth]):
            return False
        return self._says_the_same(other, loosely) and (loosely or self.operands == other.operands)

    def _says_the_same(self, other: Signature, loosely: bool) -> bool:
        known = self.vocabulary | other.vocabulary
        mine, theirs = (messages.operators(each.message, known) for each in (self, other))
        shrinks_to_some = not loosely and bool(theirs) and theirs < mine
        if mine != theirs and not shrinks_to_some:
            return False
        masked = self.variables | other.variables
        words = [messages.words(each.message, masked, mine, with_dtypes=not loosely) for each in (self, other)]
        return words[0] == words[1]

    def _compares_alike(self, other: Signature, loosely: bool) -> bool:
        mine, theirs = self.comparison, other.comparison
        assert mine and theirs
        if loosely:
            return mine.culprit == theirs.culprit and (bool(mine.culprit) or mine.nature == theirs.nature)
        same_tolerances = self.audited or other.audited or mine.tolerances == theirs.tolerances
        return same_tolerances and (mine.nature, mine.digest) == (theirs.nature, theirs.digest)

    def is_refined_by(self, other: Signature) -> bool:
        """A closer look, or a later release, may know more of a failed check than this signature does."""
        was_check = self.kind == "mismatch" or self.name in ("AssertionError", "ValueError")
        is_property = other.kind in ("mismatch", "structure")
        return self.matches(other, loosely=True) or (was_check and is_property)

    def contains(self, pattern: str) -> bool:
        """As literal text, or else as a regular expression."""
        text = f"{self.describe()}\n{self.name}: {self.message}\n{self.details}"
        try:
            return pattern in text or bool(re.search(pattern, text))
        except re.error:
            return False

    @property
    def reference(self) -> str:
        """Of a wrong result: what gave the right side."""
        return self.comparison.reference if self.comparison else ""

    @property
    def is_silent(self) -> bool:
        """Whether only our hooks see it, so that a plain run of the script ends well."""
        return self.audited and not self.fatal

    @property
    def is_unjudged(self) -> bool:
        """A check of the script's own that fits no property."""
        return bool(self.operands or (self.comparison and self.comparison.digest))

    @property
    def is_declined(self) -> bool:
        """TVM says that it does not support something."""
        says_so = _UNSUPPORTED.search(messages.headline(self.message)) or "NotImplemented" in self.name
        return self.kind == "exception" and self.source == "tvm" and bool(says_so)

    @property
    def last_step(self) -> int | None:
        """The end of the chain of steps that shows it."""
        if self.comparison:
            return self.comparison.run
        return self.breach.step if self.breach else self.step

    @property
    def place(self) -> str:
        if self.running_pass:
            return f"in {self.running_pass}"
        if self.stage == "run":
            return "at run time"
        named = [frame.partition(" in ")[2] for frame in self.python]
        return f"in {named[0]}" if named else ""

    @property
    def summary(self) -> str:
        if self.comparison:
            source = f" from {self.comparison.culprit}" if self.comparison.culprit else ""
            return f"wrong result{source}: {self.comparison.nature} differ ({self.name.rpartition('.')[2]})"
        if self.breach:
            return self.breach.summary
        text = " ".join(messages.headline(self.message).split())
        unsaid = sorted(name for name in messages.operators(self.message, self.vocabulary) if name not in text[:200])
        name = f"{self.name} (stack overflow)" if self.recursion and self.kind == "signal" else self.name
        head = f"{name} {self.place}".strip() + (f" ({', '.join(unsaid[:3])})" if unsaid else "")
        where = f" at {self.native[0]}" if self.native and self.kind == "signal" and not self.recursion else ""
        return f"{head}: {text[:200]}" if text else head + where

    @property
    def slug(self) -> str:
        """For a file's name."""
        name = "wrong result" if self.comparison else f"{self.name} {self.place}"
        return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60]

    def describe(self) -> str:
        rows = [("failure", self.summary), ("pass", self.running_pass)]
        rows += [("native frame", frame) for frame in self.native[:8]]
        rows += [("python frame", frame) for frame in self.python]
        if self.comparison:
            rows += [("tolerances", self.comparison.tolerances), ("reference", self.comparison.reference)]
        return "\n".join(f"{label + ':':14}{value}" for label, value in rows if value)

    def public_json(self) -> dict[str, Any]:
        """As in `result.json`, whose keys are promised; `to_json` is for our own state."""
        return {
            "summary": self.summary,
            "kind": self.kind,
            "name": self.name,
            "pass": self.running_pass or None,
            "native_frames": self.native,
            "python_frames": self.python,
            "message": self.message,
            "reference": self.reference or None,
        }

    def to_json(self) -> dict[str, Any]:
        sets = {"variables": sorted(self.variables), "vocabulary": sorted(self.vocabulary)}
        return {**dataclasses.asdict(self), **sets, "summary": self.summary}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Signature:
        known = {field.name: fields[field.name] for field in dataclasses.fields(cls) if field.name in fields}
        known |= {name: tuple(fields.get(name, ())) for name in ("native", "python", "frozen", "packages")}
        known |= {name: frozenset(fields.get(name, ())) for name in ("variables", "vocabulary")}
        known["comparison"] = fields["comparison"] and Comparison(**fields["comparison"])
        known["breach"] = fields.get("breach") and Breach(**fields["breach"])
        return cls(**known)
