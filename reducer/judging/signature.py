"""A failure's identity."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from reducer.judging import frames, messages
from strategies.flatten.record import Comparison

Kind = Literal["signal", "exception", "mismatch", "hang", "test"]


@dataclass(frozen=True)
class Signature:
    kind: Kind
    name: str  # of the signal, the exception's type, or the comparing function
    running_pass: str = ""
    native: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    message: str = ""
    recursion: bool = False  # the frames are a set that repeats, not the top of the stack
    comparison: Comparison | None = None
    operands: str = ""  # a digest of what the script's own assertion saw, which must then stay the same
    stage: str = ""  # the kind of step that failed, if one did
    # Not part of the identity:
    step: int | None = None
    fatal: bool = True  # the script did not catch it
    source: Literal["tvm", "library", "script"] = "tvm"
    variables: frozenset[str] = frozenset()  # names that the script chose, masked in messages
    details: str = ""  # all the frames and crash output, for `--signature` to search

    def matches(self, other: Signature, loosely: bool = False) -> bool:
        """Strictly while reducing; loosely only to group a batch."""
        if (self.kind, self.name, self.running_pass) != (other.kind, other.name, other.running_pass):
            return False
        if self.kind == "mismatch":
            return self._compared(loosely) == other._compared(loosely)
        if (self.stage == "run") != (other.stage == "run") or self.recursion != other.recursion:
            return False
        if self.recursion:
            mine, theirs = {*self.native, *self.python}, {*other.native, *other.python}
            return 2 * len(mine & theirs) >= min(len(mine), len(theirs))
        depth = 2 if loosely else frames.TOP
        if (self.native[:depth], self.python[:depth]) != (other.native[:depth], other.python[:depth]):
            return False
        masked = self.variables | other.variables
        words = [messages.words(each.message, masked, with_dtypes=not loosely) for each in (self, other)]
        return words[0] == words[1] and (loosely or self.operands == other.operands)

    def _compared(self, loosely: bool) -> tuple[object, ...]:
        assert self.comparison
        sides = self.comparison
        return (sides.nature,) if loosely else (sides.nature, sides.tolerances, sides.digest, sides.other_run is None)

    def contains(self, pattern: str) -> bool:
        """As literal text, or else as a regular expression."""
        text = f"{self.describe()}\n{self.name}: {self.message}\n{self.details}"
        try:
            return pattern in text or bool(re.search(pattern, text))
        except re.error:
            return False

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
            return f"wrong result: {self.comparison.nature} differ ({self.name.rpartition('.')[2]})"
        text = " ".join(messages.headline(self.message).split())
        name = f"{self.name} (stack overflow)" if self.recursion and self.kind == "signal" else self.name
        head = f"{name} {self.place}".strip()
        where = f" at {self.native[0]}" if self.native and self.kind == "signal" and not self.recursion else ""
        return f"{head}: {text[:200]}" if text else head + where

    @property
    def slug(self) -> str:
        """For a file's name."""
        name = "wrong result" if self.comparison else f"{self.name} {self.place}"
        return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60]

    def describe(self) -> str:
        rows = [("failure", self.summary), ("pass", self.running_pass)]
        rows += [("native frame", frame) for frame in self.native[:8]] + [
            ("python frame", frame) for frame in self.python
        ]
        rows += [("tolerances", self.comparison.tolerances)] if self.comparison else []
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
        }

    def to_json(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "variables": sorted(self.variables), "summary": self.summary}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Signature:
        known = {field.name: fields[field.name] for field in dataclasses.fields(cls) if field.name in fields}
        known |= {"native": tuple(fields["native"]), "python": tuple(fields["python"])}
        known |= {"variables": frozenset(fields["variables"])}
        return cls(**{**known, "comparison": fields["comparison"] and Comparison(**fields["comparison"])})
