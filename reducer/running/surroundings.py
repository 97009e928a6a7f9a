"""Rebuild in a scratch folder what a script finds around it, so that relative paths and `__file__` work.

What the script names is copied where it is small, so that overwriting it harms nothing. The rest is linked.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from reducer.inputs.drivers import MODEL_SUFFIXES

_MOST_ENTRIES = 200  # a fuzzer's folder holds thousands, and each would be linked for every run
_COPIED_UP_TO = 1 << 18
_LOOKS_UP = re.compile(r"""\.\./|['"]\.\.['"]|\.parent\b.*\.parent\b|parents\[|dirname\(.*dirname\(|pardir""")
_LEVELS_UP = 2
_OTHER_INPUTS = (".py", *MODEL_SUFFIXES)


class Surroundings:
    def __init__(self, script: Path, texts: Iterable[str], cwd: Path) -> None:
        text = "\n".join(texts)
        self._words = set(re.findall(r"[\w-]+", text))
        self._script, self._cwd = script, cwd
        depth = _LEVELS_UP if _LOOKS_UP.search(text) else 0
        self._folders = {folder for start in (script.parent, cwd) for folder in (start, *start.parents[:depth])}
        self.entries = [entry for folder in sorted(self._folders) for entry in self._listing(folder)]
        if script.suffix.lower() in MODEL_SUFFIXES:  # the script that runs is its driver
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

    def build(self, root: Path, entries: Collection[Path] | None = None) -> tuple[Path, Path]:
        """Return the stand-ins for the script's folder and for the working directory."""
        entries = self.entries if entries is None else entries
        if not entries:
            root.mkdir()
            return root, root
        for folder in self._folders:
            _under(root, folder).mkdir(parents=True, exist_ok=True)
        for entry in entries:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                self._place(entry, _under(root, entry), depth=0)
        return _under(root, self._script.parent), _under(root, self._cwd)

    def _place(self, entry: Path, stand_in: Path, depth: int) -> None:
        if depth or self.is_named(entry):
            if entry.is_file() and entry.stat().st_size <= _COPIED_UP_TO and entry.suffix not in MODEL_SUFFIXES:
                shutil.copy(entry, stand_in)
                return
            children = list(itertools.islice(entry.iterdir(), 21)) if entry.is_dir() and depth < 2 else None
            if children is not None and len(children) <= 20 and not entry.is_symlink():
                stand_in.mkdir()
                for child in children:
                    self._place(child, stand_in / child.name, depth + 1)
                return
        stand_in.symlink_to(entry)


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])
