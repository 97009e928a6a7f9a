"""One run, as the probe is told about it."""

from __future__ import annotations

import contextlib
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

# fork: a child of the warm server. fresh: a new interpreter with our hooks. command: any program, with none.
Mode = Literal["fork", "fresh", "command"]


@dataclass(frozen=True)
class Watch:
    """What the hooks are to do beyond naming the failure."""

    facts: bool = True  # report types, and check the model or module without TVM
    valid_only: bool = False  # stop at once when that check fails
    with_data: bool = False  # report the contents of small tensors
    observe: bool = False  # record all that flattening needs
    cut: int | None = None  # also print the module that this step made
    store: str = ""  # a folder in which to save the real value of every variable...
    store_at: int | None = None  # ...of the run at this step
    snapshot: str = ""  # print the modules just before the pass of this name
    validate: bool = False  # name the first pass that leaves ill-formed IR
    seed: bool = False
    tvm_backtrace: bool = False  # let TVM's own, slow crash handler print too


@dataclass(frozen=True)
class Job:
    mode: Mode
    scratch: str
    logs: str
    cwd: str
    script: str
    arguments: Sequence[str]
    environment: Mapping[str, str]
    writable: Sequence[Sequence[str]] | None  # (action, path) outside the scratch folder; None records them instead
    memory: int | None
    timeout: float | None
    stall: float | None  # a limit on the time without any pass starting or ending
    command: Sequence[str] = ()
    watch: Watch = field(default_factory=Watch)


class CancelledError(Exception):
    """Nobody wants this run's result any more."""


class Cancel:
    """Lets one thread end the runs that another is waiting for."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connections: set[socket.socket] = set()
        self.requested = False

    def __call__(self) -> None:
        with self._lock:
            self.requested = True
            for connection in self._connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def guarding(self, connection: socket.socket) -> Iterator[None]:
        with self._lock:
            if self.requested:
                raise CancelledError
            self._connections.add(connection)
        try:
            yield
        finally:
            with self._lock:
                self._connections.discard(connection)
