"""An output folder: one run at a time, atomic writes, and nothing in it is ever destroyed."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from loguru import logger

from reducer.errors import BadInputError
from reducer.probe.protocol import TENSORS

FORMAT = 1
STATE = ".resume"
_RESULTS = ("repro.py", "repro_pass.py", "test_repro.py", "issue.md", "report.html", "result.json", "other-failures")
_NAMES = (*_RESULTS, "workaround.py", "repro_upstream.py", TENSORS, "summary.json", "index.html", "buckets", STATE)
_WRITTEN = f"{STATE}/written.log"  # digests of what we wrote, to tell it from what the user has changed since


class OutputFolder:
    """Locked for as long as it is open. A file that is not as we wrote it is moved aside, never replaced."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._created = not path.exists()
        self._aside: Path | None = None
        self._lock = threading.RLock()
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            reason = "it is a file" if path.is_file() else error.strerror
            raise BadInputError(f"{path} cannot be the output folder: {reason}. Choose another with -o.") from error
        try:
            fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            os.close(self._handle)
            raise BadInputError(
                f"Another reduction is writing to {path}. Wait for it, or choose another -o."
            ) from error
        self._written = set(self.read_log(_WRITTEN))

    def __enter__(self) -> OutputFolder:
        return self

    def __exit__(self, *_: object) -> None:
        if self._created:
            with contextlib.suppress(OSError):
                self.path.rmdir()  # only if nothing was written
        os.close(self._handle)

    def refuse_to_hold(self, given: Path) -> None:
        if any((self.path / name).resolve() in (given.resolve(), *given.resolve().parents) for name in _NAMES):
            raise BadInputError(f"The results in {self.path} would replace the input {given}. Choose another -o.")

    def start_afresh(self) -> None:
        for name in _NAMES:
            self.set_aside(name)
        self._written.clear()

    def set_aside(self, name: str) -> None:
        if not os.path.lexists(self.path / name):
            return
        if self._aside is None:
            self._aside = next(p for n in itertools.count(1) if not os.path.lexists(p := self.path / f"previous-{n}"))
            logger.info(f"Moving what {self.path} held to {self._aside}.")
        (self._aside / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).rename(self._aside / name)

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        return path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) in self._written

    def write(self, name: str, content: str | bytes) -> None:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        with self._lock:
            if not name.startswith(STATE):
                if not self._is_ours(name):
                    self.set_aside(name)
                self._written.add(_digest(data))
                self.append(_WRITTEN, _digest(data))
            path, draft = self.path / name, self.path / STATE / "draft"
            for folder in (path.parent, draft.parent):
                folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)

    def remove(self, name: str) -> None:
        """Remove a file of ours that is out of date."""
        with self._lock:
            if name.startswith(STATE) or self._is_ours(name):
                (self.path / name).unlink()

    def copy_in(self, source: Path, name: str) -> None:
        destination = self.path / name
        if destination.resolve() == source.resolve() or source.resolve() in self.path.resolve().parents:
            return
        if source.is_dir():
            self.set_aside(name)
            shutil.copytree(source, destination, symlinks=True)
        else:
            self.write(name, source.read_bytes())
            shutil.copymode(source, destination)

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        self.write(name, json.dumps({"format": FORMAT, **content}, indent=1) + "\n")

    def read_json(self, name: str) -> dict[str, Any] | None:
        try:
            content = dict(json.loads((self.path / name).read_bytes()))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError) as error:
            raise BadInputError(f"{self.path / name} is damaged ({error}). Run again without --resume.") from error
        self._check_format(name, content.pop("format", None))
        return content

    def _check_format(self, name: str, found: object) -> None:
        if found != FORMAT:
            raise BadInputError(
                f"{self.path / name} has format {found}, and this release reads {FORMAT}. Upgrade tvm-reduce."
            )

    def append(self, name: str, line: str) -> None:
        with self._lock:
            (self.path / name).parent.mkdir(exist_ok=True)
            with (self.path / name).open("a", encoding="utf-8") as file:
                # Each entry begins its own line, so that one cut short by a kill spoils no other.
                file.write(f"\n{line}" if file.tell() else f"format {FORMAT}\n{line}")

    def read_log(self, name: str) -> list[str]:
        try:
            return (self.path / name).read_text(encoding="utf-8", errors="replace").split("\n")[1:]
        except OSError:
            return []


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
