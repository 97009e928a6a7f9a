"""Rebuild in a scratch folder what a script finds around it, so that relative paths and `__file__` work.

With overlays the real folders show through their stand-ins. Otherwise what the script names is copied, and the rest is
linked.
"""

from __future__ import annotations

import contextlib
import itertools
import mmap
import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from reducer.inputs.drivers import MODEL_SUFFIXES, PICKLE_SUFFIXES
from reducer.probe.confinement import overlay

_MOST_ENTRIES = 200  # a fuzzer's folder holds thousands, and each would be linked for every run
_MOST_COPIED_FILES = 2000  # of one folder
_LOOKS_UP = re.compile(r"""\.\./|['"]\.\.['"]|\.parent\b.*\.parent\b|parents\[|dirname\(.*dirname\(|pardir""")
_LEVELS_UP = 2
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")  # in protobuf's encoding, up to the length of its value
_OTHER_INPUTS = (".py", *MODEL_SUFFIXES)


class Surroundings:
    """The folder of a script and the working directory, as they were when the reduction began."""

    def __init__(self, script: Path, texts: Iterable[str], cwd: Path) -> None:
        text = "\n".join(texts)
        self._words = set(re.findall(r"[\w-]+", text))
        self._script, self._cwd = script, cwd
        depth = _LEVELS_UP if _LOOKS_UP.search(text) else 0
        self._folders = {folder for start in (script.parent, cwd) for folder in (start, *start.parents[:depth])}
        self.entries = [entry for folder in sorted(self._folders) for entry in self._listing(folder)]
        if script.suffix.lower() in (*MODEL_SUFFIXES, *PICKLE_SUFFIXES):  # the script that runs is its driver
            self.entries.append(script)

    def is_named(self, entry: Path) -> bool:
        return set(re.findall(r"[\w-]+", entry.name.removesuffix(".py"))) <= self._words

    def _listing(self, folder: Path) -> list[Path]:
        try:
            names = os.listdir(folder)
        except OSError:
            return []
        if len(names) > _MOST_ENTRIES:
            others = [name for name in names if not name.endswith(_OTHER_INPUTS) and not name.startswith("bug-")]
            named = [name for name in names if name.partition(".")[0] in self._words]
            names = list({*named, *sorted(others)[:_MOST_ENTRIES]})
        entries = (folder / name for name in sorted(names) if name != "__pycache__")
        leads_in = {parent for each in self._folders for parent in (each, *each.parents)}
        return [entry for entry in entries if entry not in leads_in and entry != self._script]

    def underlays(self, root: Path) -> tuple[tuple[str, str], ...]:
        """The outermost folders, each with its stand-in. Empty where one of them cannot take an overlay."""
        outermost = [each for each in sorted(self._folders) if not self._folders.intersection(each.parents)]
        if not all(overlay.is_whole(str(each.resolve()), overlay.mount_points()) for each in outermost):
            return ()
        return tuple((str(each), str(_under(root, each))) for each in outermost)

    def build(self, root: Path, entries: Collection[Path]) -> tuple[Path, Path]:
        """Return the stand-ins for the script's folder and for the working directory."""
        for folder in self._folders:
            _under(root, folder).mkdir(parents=True, exist_ok=True)
        # Named entries come first, so that the weights which they bring are never written through a link.
        for entry in sorted(entries, key=lambda entry: (entry.suffix != ".onnx", not self.is_named(entry))):
            with contextlib.suppress(FileNotFoundError, PermissionError):
                self._place(entry, _under(root, entry))
        return _under(root, self._script.parent), _under(root, self._cwd)

    def _place(self, entry: Path, stand_in: Path) -> None:
        if os.path.lexists(stand_in):
            return
        if self.is_named(entry) and entry.is_file():
            for file in (entry, *weights_of(entry)):  # ONNX refuses weights that are links
                (copy := stand_in.parent / file.relative_to(entry.parent)).parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                shutil.copy(file, copy)
        elif self.is_named(entry) and _can_be_copied(entry, stand_in):
            shutil.copytree(entry, stand_in, symlinks=True)
        else:
            stand_in.symlink_to(entry)


def _can_be_copied(folder: Path, stand_in: Path) -> bool:
    """A real and small folder. The scratch folder may lie inside it, and then the copy would never end."""
    if not folder.is_dir() or folder.is_symlink() or folder.resolve() in stand_in.resolve().parents:
        return False
    return next(itertools.islice(folder.rglob("*"), _MOST_COPIED_FILES, None), None) is None


def weights_of(model: Path) -> list[Path]:
    """The files in which an ONNX model keeps its tensors. The model names them, and its script does not."""
    if model.suffix.lower() != ".onnx" or not model.is_file() or not model.stat().st_size:
        return []
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        names = {content[each.end() : each.end() + each[1][0]] for each in _LOCATION.finditer(content)}
    paths = (Path(os.fsdecode(name)) for name in sorted(names) if b"\0" not in name)
    inside = (model.parent / path for path in paths if not path.is_absolute() and ".." not in path.parts)
    return [path for path in inside if path.is_file()]


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])
