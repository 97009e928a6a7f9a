"""A batch's buckets, merged and ranked, and their form in `summary.json`."""

from __future__ import annotations

import collections
import dataclasses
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
from reducer.storage.earlier import StoredResult
from reducer.storage.folder import OutputFolder
from strategies.changes.ingredients import plain

_STAGES = {"import": "import", "primitive": "schedule"}
_STATES = {"fails": "Still failing", "other": "Failing in another way", "stale": "Out of date", "fixed": "Fixed"}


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

    def showing(self, stored: StoredResult, output: Path) -> Bucket:
        """With an earlier run's result for its own."""
        result = Attempt(finished=True, repro=stored.repro, cause=stored.cause)
        return dataclasses.replace(self, folder=os.path.relpath(stored.folder, output.resolve()), result=result)

    @property
    def state(self) -> State | None:
        return self.revisit.state if self.revisit else None

    def heading(self, has_known: bool) -> str:
        if self.state:
            return _STATES[self.state]
        if self.known:
            return "Known"
        kind = "unsupported features" if self.is_unsupported else "bugs"
        return f"New {kind}" if has_known else kind.capitalize()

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
            "suspects": [],
            "evidence": [],
            "places": [],
        }

    @property
    def is_unsupported(self) -> bool:
        return bool(self.cause["kind"] == "unsupported")

    @property
    def guilty(self) -> tuple[str, ...] | None:
        """A step whose fault surfaces later, perhaps in several ways. Two failures within one step may be two bugs."""
        cause = self.cause
        step = str(cause["name"]).partition(" of ")[0]
        is_within = step in (self.signature.running_pass, "LegalizeOps", "codegen") or self.signature.stage in _STAGES
        return None if is_within or not cause["name"] or not cause["stage"] else (cause["stage"], cause["name"])

    def facts(self) -> list[str]:
        facts = [f"Cause: {self.cause['name']}"] if self.result and self.cause["name"] else []
        if self.places:
            facts.append(f"Nodes of the model that have it: {self.places}")
        if self.revisit and self.revisit.reason:
            facts.append(f"Now: {self.revisit.reason}")
        if self.mended:
            facts.append(f"Mended: {self.mended}")
        return facts + [f"{each['operator']}: {each['place']}" for each in self.origin[:3]]

    @property
    def repro(self) -> str | None:
        return f"{self.folder}/repro.py" if self.folder else None

    def remarks(self) -> list[str]:
        missing = ", ".join(sorted({word for words in self.lacking.values() for word in words}))
        remarks = {
            f"May hide another bug: {len(self.lacking)} of these lack what the repro needs ({missing}).": self.lacking,
            f"Not reduced: {self.error}": self.error,
            "Stopped at --budget.": self.result and not self.result.finished,
        }
        return [text for text, applies in remarks.items() if applies]

    def to_json(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "signature": self.signature.summary,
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
    buckets: list[Bucket]  # new before known, bugs before unsupported features, and then the largest first
    skipped: dict[str, str]
    warnings: list[str]
    unchecked: dict[str, tuple[dict[str, str], ...]] = field(default_factory=dict)  # by skipped input
    answer: ModelStatus | None = None

    def sections(self) -> list[tuple[str, list[Bucket]]]:
        has_known = any(each.known for each in self.buckets)
        sections: dict[str, list[Bucket]] = {}
        for bucket in self.buckets:
            sections.setdefault(bucket.heading(has_known), []).append(bucket)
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
    ledger: Ledger, paths: Mapping[str, Path], waiting: set[str], matches: Mapping[int, Match], warnings: list[str]
) -> Summary:
    """`waiting` names the inputs that have not been run yet."""
    buckets: list[Bucket] = []
    for number, members in ledger.members(paths.keys() - waiting).items():
        bucket = _bucket(ledger, number, members)
        if number in matches:
            bucket = _as_known(bucket, matches[number], ledger)
        if twin := next((each for each in buckets if _is_same(each, bucket)), None):
            twin.inputs = sorted([*twin.inputs, *bucket.inputs])
            twin.lacking |= bucket.lacking
            twin.reduced |= bucket.reduced
            twin.known = twin.known or bucket.known
        else:
            buckets.append(bucket)
    reasons = {
        name: "not run yet; go on with --resume" if name in waiting else ledger.triaged[name].reason for name in paths
    }
    skipped = {name: reason for name, reason in reasons.items() if reason}
    unchecked = {name: ledger.triaged[name].unchecked for name in skipped if name not in waiting}
    buckets.sort(key=lambda bucket: (bool(bucket.known), bucket.is_unsupported, -len(bucket.inputs)))
    return Summary(buckets, skipped, warnings, unchecked)


def _is_same(first: Bucket, second: Bucket) -> bool:
    if first.known and first.known == second.known:
        return True
    if first.result is None or second.result is None:
        return False
    return first.result.repro == second.result.repro or (first.guilty is not None and first.guilty == second.guilty)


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
    needed = [each for each in bucket.result.ingredients if shown and each in shown]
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
