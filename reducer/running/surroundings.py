"""Rebuild in a scratch folder what a script finds around it, so that relative paths and `__file__` work.

With overlays the real folders show through their stand-ins. Otherwise what the script names is copied, and the rest is
linked. All that lies in the folders above is linked too, for the paths and links that lead there.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import mmap
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from reducer.area import Area
from reducer.inputs.drivers import MODEL_SUFFIXES, PICKLE_SUFFIXES
from reducer.probe.confinement import overlay

NOTHING = ".tvm-reduce-nothing"  # an entry of this name stands for its folder alone, with nothing in it
_MOST_ENTRIES = 200  # a fuzzer's folder holds thousands, and each would be linked for every run
_MOST_REBUILT_FILES = 2000  # of one folder
_SMALL_FILE = 1 << 20
_LOOKS_UP = re.compile(r"""\.\./|['"]\.\.['"]|\.parent\b.*\.parent\b|parents\[|dirname\(.*dirname\(|pardir""")
_LEVELS_UP = 2
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")  # in protobuf's encoding, up to the length of its value
_OTHER_INPUTS = (".py", *MODEL_SUFFIXES)


class Surroundings:
    """The folder of a script and the working directory, as they were when the reduction began."""

    def __init__(self, script: Path, texts: Iterable[str], cwd: Path) -> None:
        text = "\n".join(texts)
        self._words = set(re.findall(r"[\w-]+", text))
        self.folder, self.cwd = script.parent.resolve(), cwd.resolve()
        self._script = self.folder / script.name
        depth = _LEVELS_UP if _LOOKS_UP.search(text) else 0
        self._folders = {folder for start in (self.folder, self.cwd) for folder in (start, *start.parents[:depth])}
        self._above = {parent for folder in self._folders for parent in folder.parents} - self._folders
        self.entries = [entry for folder in sorted(self._folders) for entry in self._listing(folder, self._words)]
        if script.suffix.lower() in (*MODEL_SUFFIXES, *PICKLE_SUFFIXES):  # the script that runs is its driver
            self.entries.append(self._script)

    def is_named(self, entry: Path) -> bool:
        return set(re.findall(r"[\w-]+", entry.name.removesuffix(".py"))) <= self._words

    def _listing(self, folder: Path, words: set[str]) -> list[Path]:
        try:
            names = os.listdir(folder)
        except OSError:
            return []
        if len(names) > _MOST_ENTRIES:
            others = [name for name in names if not name.endswith(_OTHER_INPUTS) and not name.startswith("bug-")]
            named = [name for name in names if name.partition(".")[0] in words]
            names = list({*named, *sorted(others)[:_MOST_ENTRIES]})
        entries = (folder / name for name in sorted(names) if name != "__pycache__")
        leads_in = self._folders | self._above
        return [entry for entry in entries if entry not in leads_in and entry != self._script]

    @functools.cached_property
    def _entries_above(self) -> list[Path]:
        targets = " ".join(os.readlink(entry) for entry in self.entries if entry.is_symlink())
        words = self._words | set(re.findall(r"[\w-]+", targets))
        return [entry for folder in sorted(self._above) for entry in self._listing(folder, words)]

    def underlays(self, root: Path) -> tuple[tuple[str, str], ...]:
        """The outermost folders, each with its stand-in. Empty where one of them cannot take an overlay."""
        outermost = [each for each in sorted(self._folders) if not self._folders.intersection(each.parents)]
        if not all(overlay.is_whole(str(each), overlay.mount_points()) for each in outermost):
            return ()
        return tuple((str(each), str(stand_in(root, each))) for each in outermost)

    def build_whole(self, area: Area, writable: Collection[Path], has_underlays: bool) -> None:
        """All that the input had around it. What the user has made writable is there as a link to the real thing."""
        for path in sorted(writable):
            is_near = not self._folders.isdisjoint(path.parents) and path not in self._folders | self._above
            if is_near and not any(other in path.parents for other in writable if other not in self._folders):
                area.link(path, stand_in(area.root, path))
        self.build(area, () if has_underlays else self.entries)
        for entry in self._entries_above:
            shows_through = has_underlays and not self._folders.isdisjoint(entry.parents)
            if not shows_through and not os.path.lexists(stand_in(area.root, entry)):
                area.link(entry, stand_in(area.root, entry))

    def build(self, area: Area, entries: Collection[Path]) -> None:
        for folder in self._folders:
            area.make_folder(stand_in(area.root, folder))
        self._place_all(area, entries, is_inside=False)

    def _place_all(self, area: Area, entries: Collection[Path], is_inside: bool) -> None:
        """Weights come first, before the folder that holds them is linked. ONNX refuses weights that are links."""
        for weights in (file for entry in entries if is_inside or self.is_named(entry) for file in weights_of(entry)):
            if _is_free(area, stand_in(area.root, weights)):
                area.copy(weights, stand_in(area.root, weights))
        for entry in sorted(entries):
            with contextlib.suppress(FileNotFoundError, PermissionError):
                self._place(area, entry, is_inside)

    def _place(self, area: Area, entry: Path, is_inside: bool) -> None:
        place = stand_in(area.root, entry)
        is_wanted = is_inside or self.is_named(entry)
        if entry.name == NOTHING:
            area.make_folder(place.parent)
        elif _is_begun(area, place) or (_is_free(area, place) and is_wanted and _can_be_rebuilt(entry, area)):
            area.make_folder(place)
            self._place_all(area, list(entry.iterdir()), is_inside=not entry.is_symlink() and is_wanted)
        elif not _is_free(area, place):
            return
        elif entry.is_file() and (self.is_named(entry) or (is_inside and entry.stat().st_size <= _SMALL_FILE)):
            area.copy(entry, place)
        else:
            area.link(entry, place)


def _is_free(area: Area, place: Path) -> bool:
    """Nothing is there yet, and no link on the way shows it already."""
    return not os.path.lexists(place) and place.resolve().is_relative_to(area.root)


def _is_begun(area: Area, place: Path) -> bool:
    """A folder that was made for one of its files, and lacks the others."""
    return place.is_dir() and place.resolve().is_relative_to(area.root)


def _can_be_rebuilt(folder: Path, area: Area) -> bool:
    """A real and small folder. The scratch folder may lie inside it, and then the copy would never end."""
    if not folder.is_dir() or folder.is_symlink() or folder.resolve() in area.root.parents:
        return False
    return next(itertools.islice(folder.rglob("*"), _MOST_REBUILT_FILES, None), None) is None


def weights_of(model: Path) -> list[Path]:
    """The files in which an ONNX model keeps its tensors. The model names them, and its script does not."""
    if model.suffix.lower() != ".onnx" or not os.path.isfile(model) or not os.access(model, os.R_OK):
        return []
    if not model.stat().st_size:
        return []
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        names = {content[each.end() : each.end() + each[1][0]] for each in _LOCATION.finditer(content)}
    paths = (Path(os.fsdecode(name)) for name in sorted(names) if b"\0" not in name)
    inside = (model.parent / path for path in paths if not path.is_absolute() and ".." not in path.parts)
    return [path for path in inside if os.path.isfile(path)]


def stand_in(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])
