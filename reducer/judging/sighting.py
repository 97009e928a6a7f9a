"""One run's failure: its identity, and all else that was seen of it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, Literal

from reducer.judging import frames
from reducer.judging.identity import Identity, Kind
from reducer.judging.messages import Wording
from reducer.privacy.masking import Masker
from strategies.shared.record import Breach, Comparison

OUT_OF_MEMORY = "out of memory"
_SUMMARY_WIDTH = 200
_UNSUPPORTED = re.compile(
    r"(?i)not (yet |currently )?(supported|implemented)|unsupported|only supports?|n[o']t support"
)
_PLAIN_FIELDS = ("message", "step", "fatal", "audited", "in_child", "source", "operator", "details", "is_tvms_words")


@dataclass(frozen=True)
class Sighting:
    identity: Identity
    message: str = ""
    comparison: Comparison | None = None
    breach: Breach | None = None
    step: int | None = None
    fatal: bool = True  # it ends the script
    audited: bool = False  # we found it after the script had ended, and not in a comparison of the script's
    in_child: bool = False
    frozen: tuple[str, ...] = ()  # the statements of the script's own check
    source: Literal["tvm", "library", "script"] = "tvm"
    packages: tuple[str, ...] = ()  # of each Python frame
    operator: str = ""  # the one that an importer was converting
    vocabulary: frozenset[str] = frozenset()  # the operators of its model
    details: str = ""  # all the frames and crash output, for `--signature` to search
    earlier: tuple[str, ...] = ()  # the errors that TVM was handling when this one arose, the first one first
    is_tvms_words: bool = True  # TVM raised the error, and no library that TVM had called
    stack: tuple[frames.Frame, ...] = ()  # with whole paths, innermost first. Not saved, like the next
    addresses: tuple[frames.Address, ...] = ()  # of a crash

    @classmethod
    def of_comparison(cls, comparison: Comparison, stage: str = "", audited: bool = False, **seen: Any) -> Sighting:
        identity = Identity(
            "mismatch",
            comparison.function,
            stage=stage,
            nature=comparison.nature,
            culprit=comparison.culprit,
            tolerances=None if audited else comparison.tolerances,
            digest=comparison.digest,
        )
        return cls(identity, comparison=comparison, audited=audited, **seen)

    @classmethod
    def of_breach(cls, breach: Breach, **seen: Any) -> Sighting:
        identity = Identity("structure", breach.rule, nature=breach.part, culprit=breach.guilty)
        return cls(identity, breach=breach, **{**seen, "message": breach.detail, "audited": True})

    def worded(self, variables: Set[str], vocabulary: Set[str]) -> Sighting:
        """With its message as part of its identity, given the names that the script chose and its model's operators."""
        wording = (
            Wording() if self.comparison or self.breach else Wording.from_message(self.message, variables, vocabulary)
        )
        return replace(self, identity=replace(self.identity, wording=wording), vocabulary=frozenset(vocabulary))

    def masked(self, masker: Masker) -> Sighting:
        """Return this failure without the private values in its texts. It still matches a run that has them."""
        texts = masker.masked({name: getattr(self, name) for name in ("message", "details", "earlier", "frozen")})
        return replace(self, **texts).worded(self.identity.wording.variables, self.vocabulary)

    def asserted(self) -> Sighting:
        """As a script shows it that ends in our assertion, in the place of a check of its own."""
        if self.comparison is None:
            return replace(self, frozen=(), fatal=True)
        identity = replace(self.identity, tolerances=self.comparison.tolerances)
        return replace(self, identity=identity, frozen=(), fatal=True, audited=False)

    @property
    def kind(self) -> Kind:
        return self.identity.kind

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def running_pass(self) -> str:
        return self.identity.running_pass

    @property
    def stage(self) -> str:
        return self.identity.stage

    @property
    def key(self) -> tuple[object, ...]:
        """What a criterion asks of this failure. It stays the same from one run of the reducer to the next."""
        return self.identity.key, self.fatal, self.frozen, self.reference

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
        return bool(self.identity.digest)

    @property
    def _is_raised_by_tvm(self) -> bool:
        return self.kind == "exception" and self.source == "tvm" and self.is_tvms_words

    @property
    def is_declined(self) -> bool:
        """TVM says that it does not support something."""
        first = self.earlier[0] if self.earlier else f"{self.name}: {self.identity.wording.headline}"
        says_so = _UNSUPPORTED.search(first) or "NotImplemented" in first.partition(":")[0]
        is_asserted = "Check failed" in first  # an internal assertion is a bug, whatever it says
        return self._is_raised_by_tvm and bool(says_so) and not is_asserted

    @property
    def is_rejection(self) -> bool:
        """Outside any pass, TVM has raised an error that is meant for its user, and not an internal one."""
        is_meant = self.name == "DiagnosticError" or (bool(self.identity.native) and self.name != "InternalError")
        return self._is_raised_by_tvm and is_meant and not self.running_pass and not self.is_declined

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
        named = [frame.partition(" in ")[2] for frame in self.identity.python]
        return f"in {named[0]}" if named else ""

    @property
    def summary(self) -> str:
        identity = self.identity
        if self.comparison:
            source = f" from {identity.culprit}" if identity.culprit else ""
            return f"wrong result{source}: {identity.nature} differ ({self.name.rpartition('.')[2]})"
        if self.breach:
            return self.breach.summary
        is_signal = self.kind == "signal"
        text = " ".join(identity.wording.headline.split())
        text = text if len(text) <= _SUMMARY_WIDTH else f"{text[:_SUMMARY_WIDTH]}..."
        name = f"{self.name} (stack overflow)" if identity.recursion and is_signal else self.name
        head = f"{name} {self.place}".strip()
        if unsaid := sorted(name for name in identity.wording.operators if name not in text):
            head += f" ({', '.join(unsaid[:3])})"
        if text:
            return f"{head}: {text}"
        if is_signal and identity.native and not identity.recursion:
            return f"{head} at {identity.native[0]}"
        return head

    @property
    def slug(self) -> str:
        """For a file's name."""
        name = "wrong result" if self.comparison else f"{self.name} {self.place}"
        return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60]

    def describe(self) -> str:
        rows = [("failure", self.summary), ("pass", self.running_pass)]
        rows += [("first error", " ".join(each.split())[:200]) for each in self.earlier[:1]]
        rows += [("native frame", frame) for frame in self.identity.native[:8]]
        rows += [("python frame", frame) for frame in self.identity.python]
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
            "native_frames": self.identity.native,
            "python_frames": self.identity.python,
            "message": self.message,
            "earlier_errors": self.earlier,
            "reference": self.reference or None,
        }

    def to_json(self) -> dict[str, Any]:
        """Format 1 has the identity and the rest side by side."""
        identity = self.identity
        return {
            **{name: getattr(identity, name) for name in ("kind", "name", "running_pass", "stage", "recursion")},
            **{name: getattr(self, name) for name in (*_PLAIN_FIELDS, "frozen", "packages", "earlier", "summary")},
            "native": identity.native,
            "python": identity.python,
            "operands": "" if self.comparison else identity.digest,
            "variables": sorted(identity.wording.variables),
            "vocabulary": sorted(self.vocabulary),
            "comparison": self.comparison and dataclasses.asdict(self.comparison),
            "breach": self.breach and dataclasses.asdict(self.breach),
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Sighting:
        seen = {name: fields[name] for name in _PLAIN_FIELDS}
        seen |= {name: tuple(fields[name]) for name in ("frozen", "packages", "earlier")}
        if fields["comparison"]:
            sighting = cls.of_comparison(Comparison(**fields["comparison"]), fields["stage"], **seen)
        elif fields["breach"]:
            sighting = cls.of_breach(Breach(**fields["breach"]), **seen)
        else:
            where = (fields["running_pass"], fields["stage"], tuple(fields["native"]), tuple(fields["python"]))
            identity = Identity(fields["kind"], fields["name"], *where, fields["recursion"], digest=fields["operands"])
            sighting = cls(identity, **seen)
        return sighting.worded(set(fields["variables"]), set(fields["vocabulary"]))
