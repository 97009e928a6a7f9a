"""`--known`: tell a failure that an earlier run has reduced from a new one.

Offsets do not survive a new build. So an earlier repro is run again, and compared as it fails here. One that no longer
runs is compared by names. To call a new bug known would hide it, so a doubt is settled by reducing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from loguru import logger

from reducer.batch.revisits import Revisit
from reducer.batch.sites import Site
from reducer.batch.tasks import Attempt
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.sighting import Sighting
from reducer.storage import earlier
from reducer.storage.earlier import StoredResult
from reducer.storage.folder import OutputFolder
from strategies.changes.ingredients import plain, traits_among


@dataclass(frozen=True)
class Match:
    stored: StoredResult
    needs: tuple[str, ...] = ()  # what an input has to have to be that bug


class Memory:
    def __init__(self, tops: Sequence[Path], output: Path) -> None:
        rechecks = [each for top in tops if (each := top.resolve().parent / f"{top.resolve().stem}.rechecked").is_dir()]
        found = earlier.collect([*tops, *rechecks], output)
        verified = [each for each in found.results.values() if each.is_verified]
        self._results = [each for each in verified if not each.was_fixed]  # one that comes back is new
        self._revisits: dict[Path, Revisit] = {}
        self.warnings = found.warnings()
        if tops and not verified:
            self.warnings.append(f"--known: there is no finished result in {', '.join(map(str, tops))}.")

    def revisit(self, site: Site, kinds: Collection[str], deadline: float | None) -> None:
        """Those that could be a failure of one of these kinds."""
        wanted = [each for each in self._results if each.signature.kind in kinds and each.folder not in self._revisits]
        for stored, revisit in zip(wanted, site.revisit(wanted, deadline, is_thorough=False)):
            logger.debug(f"{stored.folder}: {revisit.state} {revisit.reason}")
            self._revisits[stored.folder] = revisit

    def _alike(self, stored: StoredResult, signature: Sighting) -> bool:
        revisit = self._revisits.get(stored.folder, Revisit())
        if revisit.signature:
            return is_same_failure(revisit.signature, signature, Relation.OTHER_INPUT)
        return revisit.state == "stale" and is_same_failure(stored.signature, signature, Relation.OTHER_INPUT_AND_BUILD)

    def before_reducing(
        self, signature: Sighting, fault: str, members: Iterable[Collection[str] | None]
    ) -> Match | None:
        """`members` holds the ingredients of each input that fails so. One has to have all that cured the bug.

        Wrong values and a failed check of the script's look the same for many bugs, so those are always reduced.
        """
        if signature.is_unjudged or (signature.comparison and signature.identity.nature not in ("dtypes", "shapes")):
            return None
        used = [set(map(plain, each or ())) for each in members]
        for stored in self._results:
            if not self._alike(stored, signature):
                continue
            revisit = self._revisits[stored.folder]
            if revisit.signature and revisit.fault != fault:
                continue
            needs = revisit.ingredients if revisit.signature else stored.cures
            is_telling = bool(revisit.signature or needs or stored.signature.message)
            if is_telling and any(each.issuperset(map(plain, needs)) for each in used):
                return Match(stored, needs)
        return None

    def after_reducing(self, attempt: Attempt) -> Match | None:
        return next((Match(stored) for stored in self._results if self._is_result_of(stored, attempt)), None)

    def _is_result_of(self, stored: StoredResult, attempt: Attempt) -> bool:
        if stored.repro == attempt.repro:
            return True
        revisit = self._revisits.get(stored.folder, Revisit())
        if revisit.state in (None, "fixed") or not attempt.signature or not attempt.cause or not stored.cause:
            return False
        name = attempt.cause["name"]
        if not name or (attempt.cause["stage"], name) != (stored.cause["stage"], stored.cause["name"]):
            return False
        if revisit.signature and traits_among(revisit.ingredients, name) != traits_among(attempt.ingredients, name):
            return False
        if attempt.signature.comparison and stored.signature.comparison:
            is_alike = attempt.signature.identity.nature == stored.signature.identity.nature
            return is_alike and set(map(plain, attempt.ingredients)) >= set(map(plain, stored.cures))
        return not attempt.signature.is_unjudged and self._alike(stored, attempt.signature)


def mark(output: Path, match: Match) -> None:
    """In the `result.json` of a reduction that has turned out to be an earlier one's bug."""
    with OutputFolder(output) as folder:
        if fields := folder.read_json("result.json"):
            folder.write_json("result.json", {**fields, "known": str(match.stored.folder)})
