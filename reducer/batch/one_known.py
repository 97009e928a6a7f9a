"""One input under `--known`: it is reduced only if it is none of the earlier bugs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loguru import logger

from reducer.batch import batch, known
from reducer.batch.known import Memory
from reducer.batch.tasks import Attempt
from reducer.errors import BadInputError
from reducer.inputs import reading
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.pipeline import single
from reducer.progress import Progress
from reducer.result import Result
from reducer.storage.earlier import KNOWN, StoredResult
from reducer.storage.folder import OutputFolder


@dataclass(frozen=True)
class Named:
    """A failure that an earlier run has reduced."""

    input: Path
    signature: Sighting
    stored: StoredResult

    def to_json(self, output: Path) -> dict[str, Any]:
        return {
            "status": KNOWN,
            "verified": False,
            "input": str(self.input.absolute()),
            "signature": self.signature.public_json(),
            "repro": os.path.relpath(self.stored.folder / "repro.py", output.resolve()),
            "known": str(self.stored.folder),
            "cause": self.stored.cause,
        }


def run(
    path: Path, output: Path, options: Options, tops: Sequence[Path], progress: Progress
) -> Named | tuple[Result, Path | None]:
    """A result comes with the earlier folder of its bug, where only reducing it has shown that."""
    if options.test:
        raise BadInputError("--test cannot tell one bug from another, so it does not go with --known.")
    reading.read(path, options.target, options.inputs, options.trust_pickle)  # for its errors
    memory = Memory(tops, output)
    for warning in memory.warnings:
        logger.warning(warning)
    if named := _named(path, options, memory, progress):
        with OutputFolder(output) as folder:
            folder.refuse_to_hold(path)
            folder.require_room_for(["result.json"])
            folder.start_afresh()
            folder.write_json("result.json", named.to_json(output))
        return named
    result = single.reduce(path, output, options, progress)
    if match := memory.after_reducing(Attempt.from_result(result)):
        known.mark(output, match)
    return result, match.stored.folder if match else None


def _named(path: Path, options: Options, memory: Memory, progress: Progress) -> Named | None:
    with contextlib.closing(batch.site_for([path], options, None, progress)) as site:
        (verdict,) = site.triage([path], options.budget)
        if verdict.signature is None:
            return None
        memory.revisit(site, {verdict.signature.kind}, options.budget)
    match = memory.before_reducing(verdict.signature, verdict.fault, [verdict.ingredients])
    return Named(path, verdict.signature, match.stored) if match else None
