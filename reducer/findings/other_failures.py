"""Other bugs met on the way: small edits often reach them."""

from __future__ import annotations

import threading

from reducer.judging.frames import GENERATED
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import OUT_OF_MEMORY, Sighting
from reducer.probe.protocol import Hazards
from reducer.result import OtherFailure
from reducer.storage.folder import OutputFolder
from strategies.core.size import STORED, count_tokens


class OtherFailures:
    """Keeps the smallest script for each distinct native crash or internal error."""

    def __init__(self, folder: OutputFolder, own: Sighting) -> None:
        self._folder, self._own = folder, own
        self._lock = threading.Lock()
        self._kept: list[tuple[Sighting, OtherFailure, int]] = []

    def consider(self, text: str, outcome: Outcome) -> None:
        is_sound = not outcome.invalid and not outcome.all(Hazards) and STORED not in text
        failure = outcome.failures[0] if outcome.failures and is_sound else None
        if failure is None or not _is_bug(failure) or is_same_failure(failure, self._own, Relation.OTHER_INPUT):
            return
        with self._lock:
            size = count_tokens(text)
            index = next(
                (i for i, kept in enumerate(self._kept) if is_same_failure(kept[0], failure, Relation.OTHER_INPUT)),
                None,
            )
            if index is None:
                index, path = len(self._kept), self._free_name(failure.slug)
                self._kept.append((failure, OtherFailure(failure.summary, path), size + 1))
            if size < self._kept[index][2]:
                path = self._kept[index][1].script
                self._kept[index] = (failure, OtherFailure(failure.summary, path), size)
                self._folder.write(path, f"# {' '.join(failure.summary.split())}\n{text}")

    def _free_name(self, slug: str) -> str:
        """Those of an earlier, interrupted run stay."""
        number = len(list((self._folder.path / "other-failures").glob("*.py"))) + 1
        return f"other-failures/{number:02}-{slug}.py"


def found(folder: OutputFolder) -> list[OtherFailure]:
    files = sorted((folder.path / "other-failures").glob("*.py"))
    summaries = (file.read_text(errors="replace").partition("\n")[0].removeprefix("# ") for file in files)
    return [OtherFailure(summary, f"other-failures/{file.name}") for file, summary in zip(files, summaries)]


def _is_bug(failure: Sighting) -> bool:
    """An error from parsing or from run time is the mutilated script's own fault."""
    if failure.kind == "signal":
        return (
            failure.name not in ("SIGKILL", OUT_OF_MEMORY)
            and failure.identity.native[:1] != (GENERATED,)
            and "alloc" not in failure.message
        )
    return failure.name == "InternalError" and failure.stage in ("import", "passes", "build", "primitive")
