"""The tensors that a script loads. They go wherever its text goes, and no further."""

from __future__ import annotations

import re
from pathlib import Path

from reducer.area import Area
from reducer.probe.protocol import TENSORS
from reducer.storage.folder import OutputFolder

_NAMED = re.compile(rf"{TENSORS}/([\w.]+)")


def names(text: str) -> set[str]:
    return set(_NAMED.findall(text))


def save(folder: OutputFolder, within: str, text: str, source: Path) -> None:
    """Before the text that names them is written. A tensor's file never changes, so one that is there stays."""
    for name in names(text):
        if not (folder.path / within / TENSORS / name).exists() and (source / name).exists():
            folder.write(str(Path(within, TENSORS, name)), (source / name).read_bytes())


def prune(folder: OutputFolder, within: str, *texts: str) -> None:
    """After that text is written."""
    held = folder.path / within / TENSORS
    if not held.is_dir():
        return
    for name in {each.name for each in held.iterdir()} - names("".join(texts)):
        folder.remove(str(Path(within, TENSORS, name)))


def restore(folder: OutputFolder, within: str, scratch: Area, destination: Path) -> None:
    for file in (folder.path / within / TENSORS).glob("*"):
        scratch.copy(file, destination / file.name)
