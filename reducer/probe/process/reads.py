"""Report what a script takes from outside itself: the files around it that it opens, and its standard input."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from typing import Any

from .. import events, protocol

_OPENING = {"open": 0, "ctypes.dlopen": 0, "import": 1}  # audit events, and where each has its path


class _Stdin(io.FileIO):
    def readinto(self, buffer: Any) -> Any:
        events.emit(protocol.ReadStdin())
        return super().readinto(buffer)

    def readall(self) -> bytes:
        events.emit(protocol.ReadStdin())
        return super().readall()


def watch(job: protocol.Job, is_child: bool) -> None:
    stand_ins, reported = os.path.join(job.scratch, "files"), {job.script}

    def report(event: str, arguments: Sequence[Any]) -> None:
        given = arguments[_OPENING[event]] if event in _OPENING else None
        if not is_child and event == "open" and given in (0, "/dev/stdin"):
            events.emit(protocol.ReadStdin())
        if not isinstance(given, (str, bytes, os.PathLike)):
            return
        try:
            path = os.path.abspath(os.fsdecode(given))
        except FileNotFoundError:  # the script has removed its working directory
            return
        is_near = path.startswith(stand_ins + "/") or not os.path.isabs(given)
        if is_near and path not in reported:
            reported.add(path)
            events.emit(protocol.Opened(path.removeprefix(stand_ins)))

    if not is_child:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_Stdin(0, closefd=False)))
    sys.addaudithook(report)
