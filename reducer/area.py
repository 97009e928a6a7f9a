"""Every write, move and removal that the reducer itself makes. No confinement covers these, so each is checked."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import IO

from reducer.errors import ReduceError
from reducer.probe.process.removal import remove_tree


class OutsideError(ReduceError):
    """A path leads out of the folder that may be changed."""


class Area:
    """A scratch or output folder. Each method takes a path within it, and refuses one that resolves outside.

    The last part of a path is never followed: a link there is replaced, moved or removed itself.
    """

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))

    @classmethod
    def temporary(cls) -> Area:
        return cls(Path(tempfile.mkdtemp(prefix="tvm-reduce-")))

    @classmethod
    def made(cls, root: Path) -> Area:
        root.mkdir(parents=True, exist_ok=True)
        return cls(root)

    def _checked(self, path: Path | str) -> Path:
        given = self.root / path
        real = Path(os.path.realpath(given.parent), given.name)
        if given.name == ".." or not real.is_relative_to(self.root):
            raise OutsideError(f"{given} leads out of {self.root}, so it is left alone. Is a folder on the way a link?")
        return real

    def _with_parents(self, path: Path | str) -> Path:
        """The area itself is never made again, so a thread that is late leaves nothing behind once it is removed."""
        real = self._checked(path)
        for parent in reversed(real.relative_to(self.root).parents[:-1]):
            (self.root / parent).mkdir(exist_ok=True)
        return real

    def _vacated(self, path: Path | str) -> Path:
        real = self._with_parents(path)
        real.unlink(missing_ok=True)
        return real

    def new_folder(self, prefix: str) -> Area:
        return Area(Path(tempfile.mkdtemp(prefix=prefix, dir=self.root)))

    def new_log(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self.root)

    def make_folder(self, path: Path | str) -> Path:
        return self._with_parents(Path(path, "entry")).parent

    def write(self, path: Path | str, data: bytes, durably: bool = False, mode: int = 0o666) -> None:
        with open(os.open(self._vacated(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durably:
                file.flush()
                os.fsync(file.fileno())

    def append(self, path: Path | str, data: bytes) -> None:
        real = self._with_parents(path)
        with open(os.open(real, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666), "ab") as file:
            file.write(data)

    def copy(self, source: Path, path: Path | str) -> None:
        shutil.copy(source, self._vacated(path))

    def link(self, target: Path, path: Path | str) -> None:
        self._vacated(path).symlink_to(target)

    def move(self, source: Path | str, path: Path | str) -> None:
        self._checked(source).replace(self._with_parents(path))

    def remove(self, path: Path | str = "") -> None:
        """A file, or a folder with all that it holds. With no path, the area itself."""
        real = self._checked(path) if path else self.root
        if real.is_dir() and not real.is_symlink():
            remove_tree(str(real))
        else:
            real.unlink(missing_ok=True)

    def remove_if_empty(self, path: Path | str = "") -> None:
        with contextlib.suppress(OSError):
            (self._checked(path) if path else self.root).rmdir()
