"""Keep a mutilated script from damaging anything. This guards against accidents; it is no sandbox.

The input script runs unconfined, and its writes are recorded. A candidate may write only in its scratch folder
and where the input wrote. An audit hook holds Python code to exactly that. Landlock, where the kernel has it,
also holds native code and subprocesses, though it can only grant some rights for a whole folder.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .. import events

_ALWAYS = ("/dev", "/proc")  # devices, shared memory and a process's own settings
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND

# For each audit event: what it does, and the (path, directory descriptor) positions among its arguments.
_EVENTS: dict[str, tuple[str, list[tuple[int, int | None]]]] = {
    "open": ("write", [(0, None)]),
    "os.truncate": ("write", [(0, None)]),
    "os.chmod": ("write", [(0, 2)]),
    "os.chown": ("write", [(0, 3)]),
    "os.utime": ("write", [(0, 3)]),
    "os.link": ("write", [(1, 3)]),
    "os.symlink": ("link", [(1, 2)]),
    "os.mkdir": ("mkdir", [(0, 2)]),
    "os.remove": ("remove", [(0, 1)]),
    "os.rmdir": ("rmdir", [(0, 1)]),
    "os.rename": ("rename", [(0, 2), (1, 3)]),
    "shutil.rmtree": ("rmtree", [(0, None)]),
}
_WHOLE_TREE = ("rmtree", "create")  # the input emptied or made this folder, so all within it is its own


def _accesses(event: str, arguments: Any) -> Iterator[tuple[str, str]]:
    action, positions = _EVENTS[event]
    if event == "open" and not arguments[2] & _WRITING:
        return
    for path_at, folder_at in positions:
        if isinstance(arguments[path_at], int):
            continue
        path = os.fsdecode(arguments[path_at])
        folder = arguments[folder_at] if folder_at is not None else None
        if folder is not None and folder >= 0:
            path = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), path)
        parent, name = os.path.split(path.rstrip("/") or "/")
        follows = action in ("write", "rmtree") or name in ("", ".", "..")
        path = os.path.realpath(path) if follows else os.path.join(os.path.realpath(parent), name)
        if action != "mkdir":
            yield action, path
        elif not os.path.lexists(path):
            yield "create", path


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _on_outside_write(scratch: str, react: Callable[[str, str], None]) -> None:
    def audit(event: str, arguments: Any) -> None:
        if event in _EVENTS:
            for action, path in _accesses(event, arguments):
                if not any(_within(path, folder) for folder in (scratch, *_ALWAYS)):
                    react(action, path)

    sys.addaudithook(audit)


def record_writes(scratch: str) -> None:
    _on_outside_write(scratch, lambda action, path: events.emit("write", action=action, path=path))


def refuse_writes(scratch: str, allowed: list[list[str]]) -> None:
    paths = {path for _, path in allowed}
    trees = [path for action, path in allowed if action in _WHOLE_TREE]

    def check(_action: str, path: str) -> None:
        if path not in paths and not any(_within(path, tree) for tree in trees):
            raise PermissionError(errno.EACCES, "a candidate may not write here", path)

    _on_outside_write(scratch, check)


# linux/landlock.h
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REMOVE_DIR, _REMOVE_FILE, _MAKE_DIR, _MAKE_REG, _MAKE_SYM = (1 << n for n in (1, 4, 5, 7, 8, 12))
_REFER, _TRUNCATE = 1 << 13, 1 << 14
_VERSION_1 = _WRITE_FILE | sum(1 << n for n in range(4, 13))
_NEW_FILE = _MAKE_REG | _WRITE_FILE | _TRUNCATE
_ON_PARENT = {
    "write": _NEW_FILE,
    "link": _MAKE_SYM,
    "create": _MAKE_DIR | _REMOVE_DIR,
    "remove": _REMOVE_FILE,
    "rmdir": _REMOVE_DIR,
    "rmtree": _MAKE_DIR | _REMOVE_DIR,
    "rename": _NEW_FILE | _REMOVE_FILE | _REFER,
}
_PR_SET_NO_NEW_PRIVS = 38


def landlock(scratch: str, allowed: list[list[str]]) -> bool:
    """Confine this process and all that it starts. False where the kernel cannot."""
    libc = ctypes.CDLL(None)
    version = libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 2:  # version 1 forbids every rename between folders, which breaks ordinary scripts
        return False
    everything = _VERSION_1 | _REFER | (_TRUNCATE if version >= 3 else 0)
    ruleset = libc.syscall(_CREATE_RULESET, struct.pack("Q", everything), ctypes.c_size_t(8), 0)

    def grant(path: str, rights: int) -> None:
        if os.path.exists(path):
            rights &= everything if os.path.isdir(path) else everything & (_WRITE_FILE | _TRUNCATE)
            handle = os.open(path, os.O_PATH)
            libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
            os.close(handle)

    grant(scratch, everything)
    grant("/dev/shm", everything)
    for folder in _ALWAYS:
        grant(folder, _WRITE_FILE | _TRUNCATE)
    for action, path in allowed:
        if action in _WHOLE_TREE or (action == "write" and os.path.isfile(path)):
            grant(path, everything)
        if not (action == "write" and os.path.exists(path)):
            parent = os.path.dirname(path)
            while not os.path.isdir(parent):
                parent = os.path.dirname(parent)
            grant(parent, _ON_PARENT[action])
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    confined = libc.syscall(_RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return bool(confined)
