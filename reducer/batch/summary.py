"""A batch's buckets, merged and ranked, and their form in `summary.json`."""

from __future__ import annotations

import collections
import dataclasses
import enum
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reducer.batch.known import Match
from reducer.batch.ledger import Ledger
from reducer.batch.revisits import Revisit, State
from reducer.batch.tasks import Attempt
from reducer.judging.sighting import Sighting
from reducer.report import privacy
from reducer.report.templating import render
from reducer.result import Filing
from reducer.storage.earlier import StoredResult
from reducer.storage.folder import OutputFolder
from strategies.changes.ingredients import plain, traits_among

_STAGES = {"import": "import", "primitive": "schedule"}
_STATES = {
    "fails": "Still failing",
    "other": "Failing in another way",
    "stale": "Out of date",
    "regression": "Regressions",
    "fixed": "Fixed",
}
DERIVED = "//"  # in the name of an input that we have made, after the name of the user's


class Class(enum.Enum):
    """In the order of a list of bugs. The value is in `summary.json`."""

    MISCOMPILE = "miscompile"
    CRASH = "crash"
    MISSING = "missing feature"
    REFUSAL = "refusal"
    UNFINISHED = "unfinished"


_HEADINGS = dict(zip(Class, ("Miscompiles", "Crashes", "Missing features", "Refusals", "Unfinished")))


def class_of(signature: Sighting, cause: Mapping[str, Any] | None) -> Class:
    kind = cause["kind"] if cause else "unsupported" if signature.is_declined else "bug"
    if kind != "bug":
        return Class.REFUSAL if kind == "refused" else Class.MISSING
    return Class.MISCOMPILE if signature.kind in ("mismatch", "structure") else Class.CRASH


@dataclass(eq=False)
class Bucket:
    """The inputs that show one failure, and the reduction of one of them."""

    number: int  # that of its folder
    signature: Sighting
    inputs: list[str]
    folder: str = ""
    result: Attempt | None = None
    error: str = ""  # why there is no result
    lacking: dict[str, list[str]] = field(default_factory=dict)  # by member, what the repro needs and it has not
    reduced: dict[str, str] = field(default_factory=dict)  # by member, the folder of its own result
    places: int | None = None  # with --keep-going: how many of the model's nodes were mended or taken out for it
    origin: list[dict[str, str]] = field(default_factory=list)
    mended: str = ""  # with --keep-going: the change that gets the model past it
    known: Path | None = None  # with --known: the earlier result of this bug
    revisit: Revisit | None = None  # with --recheck
    is_unfinished: bool = False
    merged: list[str] = field(default_factory=list)  # the folders of reduced buckets that turned out to be this bug

    def showing(self, stored: StoredResult, output: Path) -> Bucket:
        """With an earlier run's result for its own."""
        result = Attempt(finished=True, repro=stored.repro, cause=stored.cause)
        return dataclasses.replace(self, folder=os.path.relpath(stored.folder, output.resolve()), result=result)

    @property
    def state(self) -> State | None:
        return self.revisit.state if self.revisit else None

    @property
    def heading(self) -> str:
        if self.state:
            return _STATES[self.state]
        return "Known" if self.known else _HEADINGS[self.kind]

    @property
    def kind(self) -> Class:
        return Class.UNFINISHED if self.is_unfinished and not self.known else class_of(self.signature, self.cause)

    @property
    def rank(self) -> tuple[bool, int, int]:
        return bool(self.known), list(Class).index(self.kind), -len(self.inputs)

    @property
    def filing(self) -> Filing:
        return self.result.filing if self.result else Filing()

    @property
    def not_ready_because(self) -> str:
        if self.known:
            return "an earlier run has its report"
        if self.result is None:
            return f"it was not reduced: {self.error}" if self.error else "it has not been reduced"
        return self.filing.not_ready_because if self.filing.title else "it was reduced by an earlier run or release"

    @property
    def cause(self) -> dict[str, Any]:
        """Before a reduction, only what the signature itself says."""
        if self.result and self.result.cause:
            return self.result.cause
        kind = "unsupported" if self.signature.is_declined else "bug"
        stage = _STAGES.get(self.signature.stage)
        return {
            "owner": None,
            "kind": kind,
            "stage": stage,
            "name": self.signature.operator or None,
            "check": None,
            "suspects": [],
            "evidence": [],
            "places": [],
        }

    @property
    def fault(self) -> tuple[object, ...] | None:
        """A step whose fault surfaces later, perhaps in several ways. Two failures within one step may be two bugs."""
        cause = self.cause
        step = str(cause["name"]).partition(" of ")[0]
        is_within = step in (self.signature.running_pass, "LegalizeOps", "codegen") or self.signature.stage in _STAGES
        if not self.result or not cause["name"] or not (cause.get("check") or (cause["stage"] and not is_within)):
            return None
        traits = traits_among(self.result.ingredients, cause["name"]) if cause.get("check") == "values" else None
        return cause["stage"], cause["name"], cause.get("check"), traits

    def facts(self) -> list[str]:
        facts = [f"Cause: {self.cause['name']}"] if self.result and self.cause["name"] not in (None, "codegen") else []
        facts += [f"{folder} has the same repro or cause, and is not listed by itself." for folder in self.merged]
        if self.places:
            facts.append(f"It affects {self.places} of the model's nodes.")
        if self.filing.since:
            facts.append(self.filing.since)
        if self.revisit and self.revisit.reason:
            facts.append(f"Now: {self.revisit.reason}")
        if self.mended:
            facts.append(f"Mended: {self.mended}")
        return facts + [f"`{each['operator']}` is `{each['place']}` in your model." for each in self.origin[:3]]

    @property
    def repro(self) -> str | None:
        return f"{self.folder}/repro.py" if self.folder else None

    def remarks(self) -> list[str]:
        missing = ", ".join(sorted({word for words in self.lacking.values() for word in words}))
        return (
            [f"May hide another bug: {len(self.lacking)} of these lack what the repro needs ({missing})."]
            if missing
            else []
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "signature": self.signature.summary,
            "class": self.kind.value,
            "title": self.filing.title or None,
            "ready": not self.not_ready_because,
            "not_ready_because": self.not_ready_because or None,
            "also_on": self.filing.also_on,
            "inputs": self.inputs,
            "repro": self.repro,
            "failure": self.signature.public_json(),
            "cause": self.cause,
            "places": self.places,
            "origin": self.origin,
            "mended": self.mended or None,
            "known": self.known and str(self.known),
            "state": self.state,
            "state_reason": (self.revisit and self.revisit.reason) or None,
            "error": self.error or None,
            "lacking": self.lacking,
            "repros": {name: f"{folder}/repro.py" for name, folder in self.reduced.items()},
        }


@dataclass(frozen=True)
class ModelStatus:
    """What `--keep-going` comes to."""

    runs: bool  # with all the changes the model builds, runs, and agrees with a reference of the original
    changes: tuple[str, ...]  # those that the script has
    words: str
    script: str | None = None  # workaround.py, or partial_workaround.py where it gets only part of the way
    outside_tvm: tuple[str, ...] = ()  # the operators that the mended model runs in PyTorch or onnxruntime


@dataclass(frozen=True)
class Summary:
    buckets: list[Bucket]  # by their rank
    skipped: dict[str, str]
    warnings: list[str]
    unchecked: dict[str, tuple[dict[str, str], ...]] = field(default_factory=dict)  # by skipped input
    answer: ModelStatus | None = None

    def sections(self) -> list[tuple[str, list[Bucket]]]:
        sections: dict[str, list[Bucket]] = {}
        for bucket in self.buckets:
            sections.setdefault(bucket.heading, []).append(bucket)
        return list(sections.items())

    def save(self, folder: OutputFolder) -> None:
        folder.write("index.html", privacy.in_paths(render("index.html", summary=self)))
        folder.write_json("summary.json", self.to_json())

    def commonest_reason(self) -> str:
        ((reason, count),) = collections.Counter(self.skipped.values()).most_common(1)
        return f"{count} of {len(self.skipped)}: {reason.rstrip('.')}."

    def to_json(self) -> dict[str, Any]:
        return {
            "buckets": [bucket.to_json() for bucket in self.buckets],
            "skipped": [
                {"input": name, "reason": reason, "unchecked": self.unchecked.get(name, ())}
                for name, reason in self.skipped.items()
            ],
            "warnings": self.warnings,
            "model": self.answer and dataclasses.asdict(self.answer),
        }


def summarise(
    ledger: Ledger,
    paths: Mapping[str, Path],
    waiting: set[str],
    matches: Mapping[int, Match],
    warnings: list[str],
    reduces: bool,
) -> Summary:
    """`waiting` names the inputs that have not been run yet."""
    buckets: list[Bucket] = []
    for number, members in ledger.members(paths.keys() - waiting).items():
        bucket = _bucket(ledger, number, members)
        bucket.is_unfinished = reduces and not (bucket.result and bucket.result.finished)
        if number in matches:
            bucket = _as_known(bucket, matches[number], ledger)
        if same := next((each for each in buckets if _is_same(each, bucket)), None):
            same.inputs = [*same.inputs, *bucket.inputs]
            same.lacking |= bucket.lacking
            same.reduced |= bucket.reduced
            same.known = same.known or bucket.known
            if bucket.folder and not same.known:
                same.merged.append(bucket.folder)
        else:
            buckets.append(bucket)
    for bucket in buckets:
        bucket.inputs = sorted({name.partition(DERIVED)[0] for name in bucket.inputs})
    reasons = {
        name: "not run yet; go on with --resume" if name in waiting else ledger.triaged[name].reason for name in paths
    }
    skipped = {name: reason for name, reason in reasons.items() if reason and DERIVED not in name}
    unchecked = {name: ledger.triaged[name].unchecked for name in skipped if name not in waiting}
    buckets.sort(key=lambda bucket: bucket.rank)
    return Summary(buckets, skipped, warnings, unchecked)


def _is_same(first: Bucket, second: Bucket) -> bool:
    if first.known and first.known == second.known:
        return True
    if first.result is None or second.result is None:
        return False
    return first.result.repro == second.result.repro or (first.fault is not None and first.fault == second.fault)


def _bucket(ledger: Ledger, number: int, members: list[str]) -> Bucket:
    tried = {name: ledger.tried[name] for name in members if name in ledger.tried}
    bucket = Bucket(number + 1, ledger.signatures[number], sorted(members))
    bucket.reduced = {name: each.folder for name, each in tried.items() if not each.attempt.error}
    if (found := ledger.result_of(number)) is None:
        bucket.error = next((f"{name} {each.attempt.error}" for name, each in tried.items()), "")
        return bucket
    origin, bucket.result = found
    bucket.folder, bucket.signature = ledger.folder_of(number), bucket.result.signature or bucket.signature
    # What the reduced member's own run did not show is only our spelling, and proves nothing.
    shown = ledger.triaged[origin].ingredients if origin in ledger.triaged else None
    needed = [each for each in bucket.result.ingredients if shown and each in shown and "(" not in each]
    if ledger.faults[number]:  # its members share the fault, whatever else they have
        return bucket
    for name in bucket.inputs:
        used = ledger.triaged[name].ingredients
        if used is not None and (missing := [each for each in needed if each not in used]):
            bucket.lacking[name] = missing
    return bucket


def _as_known(bucket: Bucket, match: Match, ledger: Ledger) -> Bucket:
    if bucket.result is None:
        bucket = bucket.showing(match.stored, ledger.path)
        for name in bucket.inputs:
            used = set(map(plain, ledger.triaged[name].ingredients or ()))
            if missing := [each for each in match.needs if plain(each) not in used]:
                bucket.lacking[name] = missing
    return dataclasses.replace(bucket, known=match.stored.folder, error="")
