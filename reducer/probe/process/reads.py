"""Report what a script takes from outside itself: the files that it opens, and its standard input."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

from .. import events, jobs, protocol

_OPENING = {"open": 0, "ctypes.dlopen": 0, "import": 1}  # audit events, and where each has its path
_NOT_THE_USERS = ("/proc/", "/sys/", os.path.dirname(os.__file__) + "/")
_read_ahead: set[str] = set()


class _Stdin(io.FileIO):
    def readinto(self, buffer: Any) -> Any:
        events.emit(protocol.ReadStdin())
        return super().readinto(buffer)

    def readall(self) -> bytes:
        events.emit(protocol.ReadStdin())
        return super().readall()


def _path_in(event: str, arguments: Sequence[Any]) -> str:
    """Return the path that an audit event opens, as it was given, or "" for any other event."""
    given = arguments[_OPENING[event]] if event in _OPENING else None
    return os.fsdecode(given) if isinstance(given, (str, bytes, os.PathLike)) else ""


def _may_be_the_users(path: str) -> bool:
    return not path.startswith(_NOT_THE_USERS) and "-packages/" not in path


def watch_the_server() -> None:
    """A module that the fork server has loaded keeps what it read then, and may pass that on to the script."""

    def remember(event: str, arguments: Sequence[Any]) -> None:
        if event == "open" and os.getpid() == server and _may_be_the_users(path := _path_in(event, arguments)):
            _read_ahead.add(path)

    server = os.getpid()
    sys.addaudithook(remember)


def watch(job: jobs.Job, is_child: bool) -> None:
    stand_ins, reported = os.path.join(job.scratch, "files"), {job.script}
    log = events.open_log("reads")  # every file from which a private value may come
    os.write(log, os.fsencode("".join(f"{path}\0" for path in _read_ahead)))

    def report(event: str, arguments: Sequence[Any]) -> None:
        if not is_child and event == "open" and arguments[0] in (0, "/dev/stdin"):
            events.emit(protocol.ReadStdin())
        given = _path_in(event, arguments)
        if not given:
            return
        with contextlib.suppress(OSError):  # the script may have removed its working directory, or closed our log
            path = os.path.abspath(given)
            if path in reported:
                return
            reported.add(path)
            if path.startswith(stand_ins + "/") or not os.path.isabs(given):
                events.emit(protocol.Opened(path.removeprefix(stand_ins)))
            if _may_be_the_users(path):
                os.write(log, os.fsencode(f"{path.removeprefix(stand_ins)}\0"))

    if not is_child:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_Stdin(0, closefd=False)))
    sys.addaudithook(report)
