"""What a batch has found so far. It is only ever appended to, so a kill loses one entry at most."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from reducer.batch.tasks import Attempt, Triage
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.sighting import Sighting
from reducer.result import Filing
from reducer.storage import older_releases
from reducer.storage.folder import STATE, OutputFolder

_LOG = f"{STATE}/batch.log"


@dataclass(frozen=True, slots=True)
class Triaged:
    digest: str
    size: int
    bucket: int | None
    reason: str
    ingredients: frozenset[str] | None  # None where they are not known
    unchecked: tuple[dict[str, str], ...] = ()


@dataclass(frozen=True)
class Tried:
    digest: str
    folder: str  # relative to the output folder
    attempt: Attempt


class Ledger:
    """A bucket is known by its index among `signatures`, which never changes."""

    def __init__(self, folder: OutputFolder) -> None:
        self._folder, self.path = folder, folder.path
        self.signatures: list[Sighting] = []  # of each bucket's first member
        self.faults: list[str] = []  # of each bucket; "" where only its signature holds it together
        self.triaged: dict[str, Triaged] = {}
        self.tried: dict[str, Tried] = {}
        for line in folder.read_log(_LOG):
            with contextlib.suppress(ValueError):  # cut short
                self._take(older_releases.ledger_entry(json.loads(line)))

    def _take(self, entry: dict[str, Any]) -> None:
        name, signature = entry["input"], entry["signature"] and older_releases.signature(entry["signature"])
        if "folder" in entry:
            attempt = Attempt(
                entry["error"],
                entry["finished"],
                entry["repro"],
                tuple(entry["ingredients"]),
                signature,
                entry["cause"],
                Filing(**entry["filing"]),
                tuple(entry["remedy"]),
            )
            self.tried[name] = Tried(entry["digest"], entry["folder"], attempt)
            return
        self.signatures += [signature] if signature else []
        self.faults += [entry["fault"]] if signature else []
        used = None if entry["ingredients"] is None else frozenset(map(sys.intern, entry["ingredients"]))
        unchecked = tuple(entry["unchecked"])
        self.triaged[name] = Triaged(entry["digest"], entry["size"], entry["bucket"], entry["reason"], used, unchecked)
        self.tried.pop(name, None)  # that was of the file before it changed

    def _add(self, name: str, signature: Sighting | None, **entry: Any) -> None:
        entry |= {"input": name, "signature": signature and signature.to_json()}
        self._folder.append(_LOG, json.dumps(entry))
        self._take(older_releases.ledger_entry(entry))

    def add_verdict(self, name: str, digest: str, size: int, verdict: Triage) -> None:
        bucket, found = None, verdict.signature
        if found:
            same = (index for index in range(len(self.signatures)) if self._holds(index, found, verdict.fault))
            bucket = next(same, len(self.signatures))
        first = found if bucket == len(self.signatures) else None
        self._add(
            name,
            first,
            digest=digest,
            size=size,
            bucket=bucket,
            reason=verdict.reason,
            ingredients=verdict.ingredients,
            unchecked=verdict.unchecked,
            fault=verdict.fault,
        )

    def _holds(self, bucket: int, failure: Sighting, fault: str) -> bool:
        if fault or self.faults[bucket]:
            return fault == self.faults[bucket]
        return is_same_failure(self.signatures[bucket], failure, Relation.OTHER_INPUT)

    def split(self, bucket: int, names: list[str]) -> None:
        """Give some members a bucket of their own."""
        new = len(self.signatures)
        for name in names:
            was, first = self.triaged[name], self.signatures[bucket] if name == names[0] else None
            fields = {"digest": was.digest, "size": was.size, "ingredients": sorted(was.ingredients or ())}
            self._add(name, first, bucket=new, reason="", fault=self.faults[bucket], **fields)

    def add_attempt(self, name: str, folder: str, attempt: Attempt) -> None:
        fields = {
            key: getattr(attempt, key) for key in ("error", "finished", "repro", "ingredients", "cause", "remedy")
        }
        fields["filing"] = asdict(attempt.filing)
        self._add(name, attempt.signature, digest=self.triaged[name].digest, folder=folder, **fields)

    def members(self, present: Collection[str]) -> dict[int, list[str]]:
        """Of each bucket, the smallest first."""
        buckets: dict[int, list[str]] = {}
        for name in sorted(present, key=lambda name: (self.triaged[name].size, name)):
            if (bucket := self.triaged[name].bucket) is not None:
                buckets.setdefault(bucket, []).append(name)
        return dict(sorted(buckets.items()))

    def folder_of(self, bucket: int) -> str:
        return f"buckets/{bucket + 1:02}-{self.signatures[bucket].slug}"

    def result_of(self, bucket: int) -> tuple[str, Attempt] | None:
        """The member whose reduction the bucket's folder holds, even if that file has gone since."""
        here = [(name, each.attempt) for name, each in self.tried.items() if each.folder == self.folder_of(bucket)]
        return next(((name, attempt) for name, attempt in reversed(here) if not attempt.error), None)
