"""Where there are no overlays: have the kernel refuse every change outside a few folders."""

from __future__ import annotations

import ctypes
import os
import platform
import struct
from collections.abc import Iterable

# linux/landlock.h
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_EVERYTHING = _WRITE_FILE | sum(1 << n for n in range(4, 13)) | _REFER | _TRUNCATE
_LEAST_VERSION = 3  # earlier ones let any file be truncated
_PR_SET_NO_NEW_PRIVS, _PR_SET_SECCOMP, _FILTER_MODE = 38, 22, 2
# Landlock does not cover the calls that set a mode, an owner, a time or an extended attribute.
_METADATA_CALLS = {
    "x86_64": (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452),
    "aarch64": (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452),
}
_LOAD_CALL, _JUMP_IF_EQUAL, _RETURN, _ALLOW, _PRETEND = 0x20, 0x15, 0x06, 0x7FFF0000, 0x00050000
_SHARED_MEMORY = "/dev/shm"
_libc = ctypes.CDLL(None)


def is_available() -> bool:
    return bool(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1) >= _LEAST_VERSION)


def confine(folders: Iterable[str]) -> None:
    """This process and all that it starts, as far as the kernel can."""
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _ignore_metadata_changes()
    if not is_available():
        return
    ruleset = _libc.syscall(_CREATE_RULESET, struct.pack("Q", _EVERYTHING), ctypes.c_size_t(8), 0)
    for path in (*folders, *_shared_memory()):
        _grant(ruleset, path, _EVERYTHING if os.path.isdir(path) else _WRITE_FILE | _TRUNCATE)
    for path in (*_devices(), "/proc"):  # the latter has a process's own settings
        _grant(ruleset, path, _WRITE_FILE | _TRUNCATE)
    failed = _libc.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    if failed:
        raise OSError("Landlock refused our rules")


def _shared_memory() -> list[str]:
    """A process pool needs to make its semaphores there. A folder in it is somebody's data, and comes first."""
    if not os.path.isdir(_SHARED_MEMORY) or any(entry.is_dir() for entry in os.scandir(_SHARED_MEMORY)):
        return []
    return [_SHARED_MEMORY]


def _devices() -> list[str]:
    return [entry.path for entry in os.scandir("/dev") if entry.path != _SHARED_MEMORY and not entry.is_symlink()]


def _grant(ruleset: int, path: str, rights: int) -> None:
    if os.path.exists(path):
        handle = os.open(path, os.O_PATH)
        _libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)


def _ignore_metadata_changes() -> None:
    """A filter cannot see paths, so these calls succeed everywhere and do nothing."""
    calls = _METADATA_CALLS.get(platform.machine(), ())
    program = [(_LOAD_CALL, 0, 0, 0)]
    program += [(_JUMP_IF_EQUAL, len(calls) - index, 0, call) for index, call in enumerate(calls)]
    program += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _PRETEND)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    _libc.prctl(_PR_SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
