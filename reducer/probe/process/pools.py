"""Fork the workers of TVM's process pool. Each would otherwise import TVM again, in every candidate that tunes."""

from __future__ import annotations

import contextlib
import gc
import os
import resource
import runpy
import signal
import subprocess
import sys
from typing import Any, NoReturn

from .. import devices, events, state, versions
from ..patching import when_imported, wrap


class _Forked:
    """As much of `subprocess.Popen` as the pool uses."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None

    def _reap(self, options: int) -> int | None:
        if self._code is None:
            with contextlib.suppress(ChildProcessError):
                pid, status = os.waitpid(self.pid, options)
                self._code = os.waitstatus_to_exitcode(status) if pid else None
        return self._code

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self, _timeout: float | None = None) -> int | None:
        """The pool waits only for a worker that it has killed."""
        return self._reap(0)

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


def fork_workers() -> None:
    for name in versions.POOLS:
        when_imported(name, lambda pool: wrap(pool.PopenWorker, "_start", _start))


def _start(plain: Any, worker: Any) -> None:
    outputs = {1: worker._stdout, 2: worker._stderr}
    is_redirected = any(each not in (None, subprocess.DEVNULL) for each in outputs.values())
    if worker._proc is not None or is_redirected or devices.is_started():
        plain(worker)
        return
    answers, requests = os.pipe(), os.pipe()
    pid = os.fork()
    if not pid:
        _serve(requests[0], answers[1], [number for number, each in outputs.items() if each is not None])
    os.close(requests[0])
    os.close(answers[1])
    worker._proc, worker._reader, worker._writer = (
        _Forked(pid),
        os.fdopen(answers[0], "rb"),
        os.fdopen(requests[1], "wb"),
    )


def _serve(reader: int, writer: int, silenced: list[int]) -> NoReturn:
    """With no hooks and no other descriptor, like a worker that was started afresh."""
    try:
        gc.freeze()  # collecting an inherited object could close a descriptor whose number has been used again
        events.ignore_crashes()
        state.start(state.current().job)
        for number in silenced:
            os.dup2(os.open(os.devnull, os.O_WRONLY), number)
        low, high = sorted((reader, writer))
        for first, last in ((3, low), (low + 1, high), (high + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])):
            os.closerange(first, last)
        sys.argv = ["popen_worker", str(reader), str(writer)]
        runpy.run_module("tvm.exec.popen_worker", run_name="__main__")
    finally:
        os._exit(0)
