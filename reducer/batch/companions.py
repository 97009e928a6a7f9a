"""An input together with the files beside it that it needs, as they travel to a worker."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs import imports, node_ids, reading
from reducer.options import Options
from reducer.running.surroundings import Surroundings, weights_of

MOST_BYTES = 2 << 30  # of one input with its files; the client, the scheduler and a worker each hold them in memory


class TooLargeError(Exception):
    pass


def gather(path: Path, options: Options, more: Sequence[Path] = ()) -> dict[str, bytes]:
    """By name, relative to the input's folder. What cannot be read is left out, for the input's run to report."""
    script = node_ids.split(path)[0]
    folder = script.parent.resolve()
    entries = {folder / script.name, *more}
    with contextlib.suppress(BadInputError):
        given = reading.read(folder / node_ids.name_of(path), options.target, None, options.trust_pickle)
        around = Surroundings(given.path, [given.text, *imports.siblings(given).values(), *options.arguments], folder)
        entries |= {*given.files, *filter(around.is_named, around.entries)}
    entries |= {weights for entry in entries for weights in weights_of(entry)}
    within = (file for entry in entries for file in (entry.rglob("*") if entry.is_dir() else [entry]))
    files = [file for file in within if file.is_file() and file.is_relative_to(folder)]
    if (size := sum(file.stat().st_size for file in files)) > MOST_BYTES:
        raise TooLargeError(
            f"with the files that it loads it has {size / 2**30:.1f} GB, and at most {MOST_BYTES >> 30} GB are sent "
            "to a worker; reduce it without --scheduler"
        )
    contents = {}
    for file in files:
        with contextlib.suppress(OSError):
            contents[str(file.relative_to(folder))] = file.read_bytes()
    return contents
