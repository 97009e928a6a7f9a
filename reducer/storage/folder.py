"""An output folder: one run at a time, atomic writes, and nothing in it is ever destroyed."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from loguru import logger

from reducer.area import Area
from reducer.errors import BadInputError
from reducer.inputs import reading
from reducer.probe.protocol import TENSORS
from reducer.storage import older_releases

FORMAT = 1
STATE = ".resume"
WORKAROUND = "workaround.py"
PARTIAL_WORKAROUND = "partial_workaround.py"  # for a script that gets only part of the way
_SCRIPTS = (
    "repro.py",
    "passing.py",
    "repro_pass.py",
    "repro_upstream.py",
    WORKAROUND,
    PARTIAL_WORKAROUND,
    "test_repro.py",
    "other-failures",
)
OF_A_REDUCTION = (*_SCRIPTS, TENSORS, "issue.md", "report.html", "result.json")
OF_A_BATCH = ("summary.json", "index.html", "buckets")
_OUTPUTS = (*OF_A_REDUCTION, *OF_A_BATCH)
_DRAFT = f"{STATE}/draft"
_DIGEST_LENGTH = 24
# The digest and the name of each file that we wrote, to tell it from the user's, and from one that they have changed.
_WRITTEN = f"{STATE}/written.log"


class OutputFolder:
    """Locked for as long as it is open.

    A file that we did not write is never moved or replaced. One of ours that has been edited is moved aside.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._created = not path.exists()
        self._aside = ""
        self._holds_input = False
        self._lock = threading.RLock()
        try:
            self._area = Area.made(path)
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
        self._digests: set[str] = set()
        self._names: set[str] = set()
        for line in older_releases.written_log(self.read_log(_WRITTEN), _OUTPUTS):
            self._take(line)

    def _take(self, line: str) -> None:
        digest, _, name = line.partition(" ")
        self._digests.add(digest)
        if name:
            with contextlib.suppress(ValueError):  # cut short by a kill
                self._names.add(json.loads(name))

    def __enter__(self) -> OutputFolder:
        return self

    def __exit__(self, *_: object) -> None:
        if self._created:
            self._area.remove_if_empty()
        os.close(self._handle)

    def refuse_to_hold(self, given: Path) -> None:
        holders = (given.resolve(), *given.resolve().parents)
        if any((self.path / name).resolve() in holders for name in (*_OUTPUTS, *self._names, STATE)):
            raise BadInputError(f"The results in {self.path} would replace the input {given}. Choose another -o.")
        self._holds_input |= self.path.resolve() in holders

    def earlier_files(self) -> list[str]:
        """Return the names that `start_afresh` would move aside, but for the state."""
        return [name for name in sorted(self._names) if os.path.lexists(self.path / name)]

    def put_back(self, names: Collection[str]) -> None:
        """Undo `set_aside` for those of them that it has moved."""
        for name in names:
            if self._aside and os.path.lexists(self.path / self._aside / name):
                self._area.move(f"{self._aside}/{name}", name)
                for parent in Path(self._aside, name).parents[:-1]:
                    self._area.remove_if_empty(parent)

    def require_room_for(self, names: Collection[str]) -> None:
        for name in (STATE, *names):
            if self._is_users(name):
                raise BadInputError(
                    f"{self.path / name} is not of our writing, and a result needs that name. Choose another -o."
                )

    def _is_users(self, name: str) -> bool:
        path = self.path / name
        if name == STATE and path.is_dir() and not path.is_symlink():
            return any(path.iterdir()) and not (self.path / _WRITTEN).exists()
        return os.path.lexists(path) and _owner(name) not in self._names

    def start_afresh(self) -> None:
        """Move an earlier run's files aside. Data that an input may read has to be set aside first, under a check."""
        data = [name for name in self.earlier_files() if name == TENSORS or name not in _OUTPUTS]
        if data and (self._holds_input or self.path.samefile(".")):
            raise BadInputError(
                f"An input may read {self.path / data[0]}, which an earlier run left there, and new results would "
                "move it. Choose another -o."
            )
        for name in (*sorted(self._names), STATE):
            self.set_aside(name)
        self._digests.clear()
        self._names.clear()
        self._note(STATE, "-")

    def set_aside(self, name: str) -> None:
        if not os.path.lexists(self.path / name) or self._is_users(name):
            return
        if not self._aside:
            names = (f"previous-{number}" for number in itertools.count(1))
            self._aside = next(each for each in names if not os.path.lexists(self.path / each))
            logger.info(f"Moving what {self.path} held to {self.path / self._aside}.")
        self._area.move(name, f"{self._aside}/{name}")

    def _note(self, name: str, digest: str) -> None:
        line = f"{digest} {json.dumps(_owner(name))}" if name != STATE else digest
        self.append(_WRITTEN, line)
        self._take(line)

    def _is_as_written(self, name: str) -> bool:
        path = self.path / name
        is_plain = path.is_file() and not path.is_symlink()
        return is_plain and reading.digest(path)[:_DIGEST_LENGTH] in self._digests

    def _put_draft_at(self, name: str, digest: str) -> None:
        if not name.startswith(STATE):
            self.require_room_for([name])
            if not self._is_as_written(name):
                self.set_aside(name)
            self._note(name, digest[:_DIGEST_LENGTH])
        self._area.move(_DRAFT, name)

    def write(self, name: str, content: str | bytes) -> None:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        with self._lock:
            self._begin_log()
            self._area.write(_DRAFT, data, durably=True)
            self._put_draft_at(name, hashlib.sha256(data).hexdigest())

    def _begin_log(self) -> None:
        if not (self.path / _WRITTEN).exists():
            self.require_room_for([])
            self._note(STATE, "-")

    def make_folder(self, name: str) -> Path:
        with self._lock:
            if _owner(name) in _OUTPUTS and _owner(name) not in self._names:
                self.require_room_for([_owner(name)])
                self._note(name, "-")
            self._area.make_folder(name)
        return self.path / name

    def remove(self, name: str) -> None:
        """Remove a file of ours that is out of date, and its folder if that leaves it empty."""
        with self._lock:
            if name.startswith(STATE) or self._is_as_written(name):
                self._area.remove(name)
                self._area.remove_if_empty(Path(name).parent)

    def copy_in(self, source: Path, name: str) -> None:
        """Of a file that the result reads."""
        if Path(name).parts[0] in (*OF_A_REDUCTION, STATE):
            raise BadInputError(
                f"The reduced script reads {name}, and one of our outputs has that name. Rename it, and run again."
            )
        digest, destination = reading.digest(source), self.path / name
        if destination.is_file() and reading.digest(destination) == digest:
            return
        with self._lock:
            self._area.copy(source, _DRAFT)
            self._put_draft_at(name, digest)

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        self.write(name, json.dumps({"format": FORMAT, **content}, indent=1) + "\n")

    def read_json(self, name: str) -> dict[str, Any] | None:
        try:
            content = dict(json.loads((self.path / name).read_bytes()))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError) as error:
            raise BadInputError(f"{self.path / name} is damaged ({error}). Run again without --resume.") from error
        if (found := content.pop("format", None)) != FORMAT:
            raise BadInputError(
                f"{self.path / name} has format {found}, and this release reads {FORMAT}. Upgrade tvm-reduce."
            )
        return content

    def append(self, name: str, line: str) -> None:
        with self._lock:
            heading = "" if (self.path / name).exists() else f"format {FORMAT}"
            # Each entry begins its own line, so that one cut short by a kill spoils no other.
            self._area.append(name, f"{heading}\n{line}".encode())

    def read_log(self, name: str) -> list[str]:
        try:
            return (self.path / name).read_text(encoding="utf-8", errors="replace").split("\n")[1:]
        except OSError:
            return []


def _owner(name: str) -> str:
    """A folder of outputs is ours as a whole; any other file is ours by itself."""
    top = Path(name).parts[0]
    return top if top in _OUTPUTS else name
