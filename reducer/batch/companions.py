"""An input together with the files beside it that it names."""

from __future__ import annotations

import contextlib
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs import drivers, imports, reading
from reducer.running.surroundings import Surroundings

_MOST_BYTES = 256 << 20  # of one file besides the input


def gather(path: Path) -> dict[str, bytes]:
    """By name, relative to the input's folder. What cannot be read is left out, for the input's run to report."""
    entries = [path]
    with contextlib.suppress(BadInputError):
        given = reading.read(path)
        around = Surroundings(given.path, [given.text, *imports.siblings(given).values()], given.path.parent)
        beside = [entry for entry in around.entries if entry.parent == given.path.parent]
        entries += [entry for entry in beside if around.is_named(entry) or _holds_weights(path, entry)]
    files = {}
    for entry in entries:
        for file in entry.rglob("*") if entry.is_dir() else [entry]:
            with contextlib.suppress(OSError):
                if file.is_file() and (file is path or file.stat().st_size <= _MOST_BYTES):
                    files[str(file.relative_to(entry.parent))] = file.read_bytes()
    return files


def _holds_weights(model: Path, entry: Path) -> bool:
    """A large ONNX model keeps its tensors in a file such as `model.onnx.data`."""
    return model.suffix in drivers.MODEL_SUFFIXES and entry.name.startswith(model.stem) and "data" in entry.suffix
