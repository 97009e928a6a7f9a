"""Our end of a fork server (see probe/process/server.py)."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from reducer.area import Area
from reducer.cancel import Cancel
from reducer.errors import CancelledError, ReduceError
from reducer.probe.jobs import Confinement, Ending, Job
from reducer.probe.protocol import WIRE

_BOOT = Path(__file__).parents[1] / "probe" / "boot.py"


class ServerGoneError(ReduceError):
    pass


class Server:
    def __init__(
        self,
        python: str,
        area: Area,
        preload: Sequence[str] | None,
        prelude: str,
        overrides: Mapping[str, str | None],
        confinement: Confinement | None = None,
    ) -> None:
        """A server that preloads needs a `confinement`.

        With no `preload` it only starts fresh processes, and removes `area` should the reducer be killed.
        """
        self._python, folder = python, area.root
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._log = area.new_log()
        self._lock = threading.Lock()
        self._started, self.startup_seconds = time.monotonic(), 0.0
        self._ready: bool | None = None
        settings = {
            "preload": preload,
            "prelude": prelude,
            "confinement": confinement and WIRE.dumps(confinement),
            "remove": str(folder) if preload is None else "",
        }
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [python, str(_BOOT), "serve", str(theirs.fileno()), json.dumps(settings)],
                    cwd=area.new_folder("server-").root,
                    env={**_environment(overrides), "TMPDIR": str(folder / "shared")},
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C reaches only the reducer, which then ends all in order
                )
        except OSError as error:
            raise ReduceError(f"{python} cannot be started: {error.strerror}.") from error

    def wait_until_ready(self) -> bool:
        with self._lock:
            if self._ready is None:
                try:
                    self._ready = self._control.recv(16) == b"ready"
                    self.startup_seconds = time.monotonic() - self._started
                except OSError:
                    self._ready = False
            return self._ready

    def run(self, job: Job, cancel: Cancel) -> Ending:
        if not self.wait_until_ready():
            raise ServerGoneError(
                f"{self._python} did not start our helper, which needs Python 3.9+. {self._last_words()}"
            )
        ours, theirs = socket.socketpair()
        replies = []
        with ours, cancel.calling(lambda: _hang_up(ours)), contextlib.suppress(OSError, ValueError):
            with theirs:
                socket.send_fds(self._control, [b"job"], [theirs.fileno()])
            ours.sendall(WIRE.dumps(job).encode() + b"\n")
            with ours.makefile("rb") as stream:
                for line in stream:
                    replies.append(WIRE.loads(line))
                    if len(replies) == 2:
                        ending: Ending = replies[1]
                        return ending
        if cancel.requested:
            raise CancelledError
        if replies:  # the child died with the server, but its own children did not
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(replies[0].pid, signal.SIGKILL)
        raise ServerGoneError(f"The fork server in {self._python} keeps dying. {self._last_words()}")

    def preload(self, names: Sequence[str]) -> None:
        """If that kills the server, the next job finds it gone."""
        ours, theirs = socket.socketpair()
        with ours, contextlib.suppress(OSError):
            with theirs:
                socket.send_fds(self._control, [b"preload"], [theirs.fileno()])
            ours.sendall(json.dumps(names).encode() + b"\n")
            ours.recv(1)

    def _last_words(self) -> str:
        with contextlib.suppress(OSError, ValueError):
            size = os.fstat(self._log.fileno()).st_size
            return os.pread(self._log.fileno(), 500, max(0, size - 500)).decode(errors="replace").strip()
        return ""

    def stop(self) -> None:
        """Ask it to end; it first ends its children."""
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.stop()
        try:
            self._process.wait(1 if self._ready else 0.05)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._control.close()
        self._log.close()


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _environment(overrides: Mapping[str, str | None]) -> dict[str, str]:
    """Candidates run in another folder, where a relative search path would mean something else."""
    environment = {name: value for name, value in {**os.environ, **overrides}.items() if value is not None}
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "TVM_LIBRARY_PATH"):
        if environment.get(name):
            environment[name] = os.pathsep.join(map(os.path.abspath, environment[name].split(os.pathsep)))
    return environment
