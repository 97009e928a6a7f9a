"""Where there are no overlays: send Python's writes to a private copy, and refuse those that cannot be sent.

The copy is a mirror of the file system in the scratch folder. A folder on the way to a written file is a real folder
there, holding a link to each entry of its original. All reads then go through the mirror.
"""

from __future__ import annotations

import builtins
import errno
import functools
import io
import os
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from .. import jobs
from . import native_files
from .calls import Vetting

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# What a call does to each of its leading path arguments: reads it, changes its content, or changes its entry.
_CALLS = {
    **dict.fromkeys(("stat", "lstat", "access", "listdir", "scandir"), ("read",)),
    **dict.fromkeys(("truncate", "chmod", "chown", "utime", "rmdir", "chdir"), ("content",)),
    **dict.fromkeys(("mkdir", "remove", "unlink"), ("entry",)),
    **dict.fromkeys(("rename", "replace"), ("entry", "entry")),
    "link": ("content", "entry"),
    "symlink": ("", "entry"),
}
# For each audit event, the positions among its arguments of each path and of the folder that it is relative to.
_AUDITED: dict[str, list[tuple[int, int | None]]] = {
    "open": [(0, None)],
    "os.truncate": [(0, None)],
    "os.chmod": [(0, 2)],
    "os.mkdir": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.utime": [(0, 3)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.link": [(1, 3)],
    "os.symlink": [(1, 2)],
    "os.rename": [(0, 2), (1, 3)],
}
_FOLLOWING = ("open", "os.truncate", "os.chmod", "os.chown", "os.utime")


def _entry(path: str) -> str:
    """Where a name stands in its real folder. Links are followed before `..` is, as the kernel does."""
    parent, name = os.path.split(path.rstrip("/") or "/")
    if name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), name)


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class _Mirror:
    def __init__(self, scratch: str, writable: Sequence[str]) -> None:
        self._root = os.path.join(scratch, "mirror")
        self._open = (scratch, "/proc", *writable)
        self._thread = threading.local()
        self._in_use = False

    def is_open(self, path: str) -> bool:
        is_device = path.startswith("/dev/") and not _is_within(path, "/dev/shm")
        return is_device or any(_is_within(path, folder) for folder in self._open)

    def translate(self, given: Any, use: str) -> Any:
        is_ours = getattr(self._thread, "busy", False)
        if is_ours or not use or not isinstance(given, (str, os.PathLike)) or (use == "read" and not self._in_use):
            return given
        self._thread.busy = True
        try:
            return self._translated(os.fsdecode(given), use) or given
        finally:
            self._thread.busy = False

    def _translated(self, path: str, use: str) -> str | None:
        real = _entry(path) if use == "entry" else os.path.realpath(path)
        if self.is_open(real):
            return None
        copy = self._root + real
        if use == "read":  # a path that still leads to its original keeps its name
            return None if os.path.realpath(copy) == real else os.path.realpath(copy)
        if not self._in_use:
            self._in_use = True
            if not os.path.lexists(self._root):
                os.symlink("/", self._root)
        parts = real.split("/")
        for count in range(1, len(parts) + (use == "content")):
            self._own(self._root + "/".join(parts[:count]))
        return copy

    def _own(self, copy: str) -> None:
        """Put a copy in the place of a link to an original."""
        if not os.path.islink(copy) or not os.path.exists(copy):
            return
        original = os.path.realpath(copy)
        if self.is_open(original):
            return
        os.unlink(copy)
        if not os.path.isdir(original):
            shutil.copyfile(original, copy)
            return
        os.mkdir(copy)
        for name in os.listdir(original):
            os.symlink(os.path.join(original, name), os.path.join(copy, name))

    def audit(self, event: str, arguments: Any) -> None:
        if event not in _AUDITED or (event == "open" and not arguments[2] & _WRITING):
            return
        before, self._thread.busy = getattr(self._thread, "busy", False), True
        try:
            for path_at, folder_at in _AUDITED[event]:
                self._refuse(event, arguments[path_at], None if folder_at is None else arguments[folder_at])
        finally:
            self._thread.busy = before

    def _refuse(self, event: str, given: Any, folder: int | None) -> None:
        path = f"/proc/self/fd/{given}" if isinstance(given, int) else os.fsdecode(given)
        if isinstance(given, int) and event == "open":
            return
        if folder is not None and folder >= 0:
            path = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), path)
        path = os.path.realpath(path) if event in _FOLLOWING else _entry(path)
        if not self.is_open(path):
            raise PermissionError(errno.EACCES, "a candidate may not write here", path)


def _redirect(owner: Any, name: str, uses: Callable[..., Sequence[str]], mirror: _Mirror) -> None:
    plain = getattr(owner, name)

    @functools.wraps(plain)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        if name == "open" and args and kwargs.get("dir_fd") is not None and "content" in uses(*args, **kwargs):
            # The audit event of this call lacks the folder, so the path has to carry it.
            folder = os.readlink(f"/proc/self/fd/{kwargs.pop('dir_fd')}")
            args = (os.path.join(folder, os.fsdecode(args[0])), *args[1:])
        if not any(key.endswith("dir_fd") and value is not None for key, value in kwargs.items()):
            paths = [mirror.translate(path, use) for path, use in zip(args, uses(*args, **kwargs))]
            args = (*paths, *args[len(paths) :])
        return plain(*args, **kwargs)

    for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if plain in supporting:
            supporting.add(redirected)
    setattr(owner, name, redirected)


def _of_open(file: Any = None, mode: str = "r", *_args: Any, **_kwargs: Any) -> list[str]:
    return ["content" if set(mode) & set("wax+") else "read"]


def _of_os_open(path: Any = None, flags: int = 0, *_args: Any, **_kwargs: Any) -> list[str]:
    return ["content" if flags & _WRITING else "read"]


def _fixed(uses: Sequence[str], *_args: Any, **_kwargs: Any) -> Sequence[str]:
    return uses


def refuse_writes(scratch: str, writable: Sequence[str]) -> None:
    """Confine a fork server, whose private copy no child could share. Each child brings its own confinement."""
    mirror, server = _Mirror(scratch, writable), os.getpid()

    def audit(event: str, arguments: Any) -> None:
        if event in _AUDITED and os.getpid() == server:
            mirror.audit(event, arguments)

    sys.addaudithook(audit)


def install(job: jobs.Job, vetting: Vetting) -> None:
    if job.confinement is None or job.confinement.overlay:
        return
    mirror = _Mirror(job.scratch, job.confinement.writable)
    vetting.install()
    native_files.install(mirror.translate, vetting)
    for name, uses in _CALLS.items():
        _redirect(os, name, functools.partial(_fixed, uses), mirror)
    _redirect(os, "open", _of_os_open, mirror)
    _redirect(io, "open", _of_open, mirror)
    _redirect(builtins, "open", _of_open, mirror)
    _redirect(shutil, "rmtree", functools.partial(_fixed, ["content"]), mirror)
    sys.addaudithook(mirror.audit)
