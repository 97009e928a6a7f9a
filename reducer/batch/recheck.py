"""`--recheck`: run stored results under another build, and say which still fail."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from reducer.batch import batch
from reducer.batch.revisits import State
from reducer.batch.summary import Bucket, Summary
from reducer.errors import BadInputError
from reducer.options import Options
from reducer.progress import Progress
from reducer.storage import earlier
from reducer.storage.folder import OF_A_BATCH, OutputFolder

_ORDER: tuple[State, ...] = ("fails", "other", "stale", "regression", "fixed")


def run(tops: Sequence[Path], output: Path, options: Options, scheduler: str | None, progress: Progress) -> Summary:
    for top in tops:
        if output.resolve().is_relative_to(top.resolve()) or top.resolve().is_relative_to(output.resolve()):
            raise BadInputError(f"--recheck changes nothing in {top}, so choose an -o that is apart from it.")
    found = earlier.collect(tops, output)
    results = [each for each in found.results.values() if each.inputs]
    if not results:
        problems = " ".join(found.warnings()[:3])
        raise BadInputError(f"{', '.join(map(str, tops))}: there is no result in it to recheck. {problems}".strip())
    scripts = [each.folder / "repro.py" for each in results]
    skipped = dict.fromkeys(found.unreduced, "its bucket has no repro to run")
    buckets = []
    progress.activity, progress.total = "running each stored result", len(results)
    with OutputFolder(output) as folder:
        folder.require_room_for(OF_A_BATCH)
        with contextlib.closing(batch.site_for(scripts, options, scheduler, progress)) as site:
            revisits = site.revisit(results, options.budget, is_thorough=True)
            for number, (stored, revisit) in enumerate(zip(results, revisits), 1):
                progress.done += 1
                if revisit.state is None:
                    skipped |= dict.fromkeys(stored.inputs, revisit.reason)
                else:
                    bucket = Bucket(number, stored.signature, list(stored.inputs), revisit=revisit)
                    buckets.append(bucket.showing(stored, output))
            warnings = [*found.warnings(), *site.warnings()]
        buckets.sort(key=lambda bucket: _ORDER.index(bucket.state or "stale"))
        summary = Summary(buckets, skipped, warnings)
        folder.start_afresh()
        summary.save(folder)
    return summary
