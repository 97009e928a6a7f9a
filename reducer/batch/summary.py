"""A batch's buckets, merged and ranked, and their form in `summary.json`."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reducer.batch.ledger import Ledger
from reducer.batch.tasks import Attempt
from reducer.errors import BadInputError
from reducer.inputs import drivers, imports, reading
from reducer.judging.signature import Signature
from strategies.ingredients import plain

_SEARCHED_BYTES = 64 << 20  # of a model file


@dataclass
class Bucket:
    signature: Signature
    inputs: list[str]
    folder: str = ""
    result: Attempt | None = None
    error: str = ""  # why there is no result
    lacking: dict[str, list[str]] = field(default_factory=dict)  # by member, what the repro needs and it has not
    reduced: dict[str, str] = field(default_factory=dict)  # by member, the folder of its own result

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
            "signature": self.signature.summary,
            "inputs": self.inputs,
            "repro": self.repro,
            "failure": self.signature.public_json(),
            "error": self.error or None,
            "lacking": self.lacking,
            "repros": {name: f"{folder}/repro.py" for name, folder in self.reduced.items()},
        }


@dataclass(frozen=True)
class Summary:
    buckets: list[Bucket]  # the largest first
    skipped: dict[str, str]
    warnings: list[str]

    def commonest_reason(self) -> str:
        ((reason, count),) = collections.Counter(self.skipped.values()).most_common(1)
        return f"{count} of {len(self.skipped)}: {reason.rstrip('.')}."

    def to_json(self) -> dict[str, Any]:
        return {
            "buckets": [bucket.to_json() for bucket in self.buckets],
            "skipped": [{"input": name, "reason": reason} for name, reason in self.skipped.items()],
            "warnings": self.warnings,
        }


def summarise(ledger: Ledger, paths: Mapping[str, Path], waiting: set[str], warnings: list[str]) -> Summary:
    """`waiting` names the inputs that have not been run yet."""
    buckets: list[Bucket] = []
    for number, members in ledger.members(paths.keys() - waiting).items():
        bucket = _bucket(ledger, number, members, paths)
        if twin := next((each for each in buckets if _is_same(each.result, bucket.result)), None):
            twin.inputs = sorted([*twin.inputs, *bucket.inputs])
            twin.lacking |= bucket.lacking
            twin.reduced |= bucket.reduced
        else:
            buckets.append(bucket)
    reasons = {
        name: "not run yet; go on with --resume" if name in waiting else ledger.triaged[name].reason for name in paths
    }
    skipped = {name: reason for name, reason in reasons.items() if reason}
    return Summary(sorted(buckets, key=lambda bucket: -len(bucket.inputs)), skipped, warnings)


def _is_same(first: Attempt | None, second: Attempt | None) -> bool:
    return first is not None and second is not None and first.repro == second.repro


def _bucket(ledger: Ledger, number: int, members: list[str], paths: Mapping[str, Path]) -> Bucket:
    tried = {name: ledger.tried[name] for name in members if name in ledger.tried}
    bucket = Bucket(ledger.signatures[number], sorted(members))
    bucket.reduced = {name: each.folder for name, each in tried.items() if not each.attempt.error}
    if (found := ledger.result_of(number)) is None:
        bucket.error = next((f"{name} {each.attempt.error}" for name, each in tried.items()), "")
        return bucket
    origin, bucket.result = found
    bucket.folder, bucket.signature = ledger.folder_of(number), bucket.result.signature or bucket.signature
    # A word that the reduced member itself does not contain is only our spelling, and proves nothing.
    spelt = _words(paths[origin]) if origin in paths else ""
    needed = [word for word in bucket.result.ingredients if plain(word) in spelt]
    for name in bucket.inputs if needed else ():
        words = _words(paths[name])
        if missing := [word for word in needed if plain(word) not in words]:
            bucket.lacking[name] = missing
    return bucket


def _words(path: Path) -> str:
    """Both model formats hold their operators' names as plain bytes."""
    with contextlib.suppress(BadInputError, OSError):
        if path.suffix.lower() in drivers.MODEL_SUFFIXES:
            with path.open("rb") as file:
                return file.read(_SEARCHED_BYTES).lower().replace(b"_", b"").decode("latin-1")
        given = reading.read(path)
        return "\n".join([given.text, *imports.siblings(given).values()]).lower().replace("_", "")
    return ""
