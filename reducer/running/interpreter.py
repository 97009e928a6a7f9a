"""The user's interpreter, with its servers and temporary folder. One serves a whole batch."""

from __future__ import annotations

import collections
import contextlib
import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from loguru import logger

from reducer.area import Area
from reducer.cancel import Cancel
from reducer.errors import CancelledError
from reducer.probe.confinement import landlock
from reducer.probe.jobs import Confinement, Ending, Job
from reducer.running.server import Server, ServerGoneError
from reducer.running.slots import Slots

_MOST_PARTIAL = 3  # idle servers that have loaded only some libraries; each may hold a gigabyte


@dataclass(frozen=True)
class Preload:
    """What a fork server does before its first job."""

    prelude: str = ""
    modules: tuple[str, ...] | None = None  # None: all that the interpreter was given


WHOLE = Preload()


class Interpreter:
    """Runs jobs, at most `jobs` at a time. `environment` overrides variables; None removes one.

    `writable` has the paths of --allow-write. Under Landlock no forked job can write where its server cannot.
    """

    def __init__(
        self,
        python: str,
        jobs: int,
        preload: Sequence[str],
        writable: Sequence[Path] = (),
        environment: Mapping[str, str | None] | None = None,
    ) -> None:
        self._environment = environment or {}
        self.python, self.jobs = python, jobs
        self.area = Area.temporary()
        self.shared = self.area.make_folder("shared")  # every run may write here
        self._preload = list(preload)
        self._writable = tuple(map(str, (self.area.root, *writable)))
        self._slots = Slots(jobs)
        self._lock, self._preloading = threading.Lock(), threading.Lock()
        self.is_closed = False
        self.runs = 0
        self._servers: dict[Preload | None, Server] = {}  # the latest used last; the one under None preloads nothing
        self._users: collections.Counter[Preload | None] = collections.Counter()
        try:
            self._server(None)
            if preload:
                self._server(WHOLE)  # it warms up while the first fresh run is under way
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Interpreter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _server(self, preload: Preload | None, dead: Server | None = None) -> Server:
        # Outside the lock, since finding out about overlays takes a run.
        confinement = None if preload is None else Confinement(self.has_overlays, self._writable)
        with self._lock:
            if self.is_closed:
                raise CancelledError
            server = self._servers.get(preload)
            if server is None or server is dead:
                server = self._start(preload, confinement)
                if dead:
                    logger.warning("A fork server died; starting another.")
                    dead.close()
            self._servers.pop(preload, None)
            self._servers[preload] = server
            return server

    def _start(self, preload: Preload | None, confinement: Confinement | None) -> Server:
        if preload is None:
            return Server(self.python, self.area, None, "", self._environment)
        modules = self._preload if preload.modules is None else preload.modules
        return Server(self.python, self.area, modules, preload.prelude, self._environment, confinement)

    @contextlib.contextmanager
    def _using(self, preload: Preload | None) -> Iterator[Server]:
        with self._lock:
            self._users[preload] += 1
        try:
            yield self._server(preload)
        finally:
            with self._lock:
                self._users[preload] -= 1
                idle = [each for each in self._servers if each and each.modules and not self._users[each]]
                for each in idle[:-_MOST_PARTIAL]:
                    self._servers.pop(each).close()

    def also_preload(self, names: Sequence[str]) -> None:
        """For the jobs from now on. The server keeps no job's clock while it imports, so none may be under way."""
        with self._preloading, contextlib.ExitStack() as slots:
            for _ in range(self.jobs):
                slots.enter_context(self._slots.taken(is_fork=True))
            self._server(WHOLE).preload(names)

    def can_fork(self, preload: Preload = WHOLE) -> bool:
        """False where preloading itself crashes, or starts a GPU's driver."""
        with self._using(preload) as server:
            return server.wait_until_ready()

    def startup_seconds(self) -> float:
        """How long the libraries take to import here, now."""
        return self._server(WHOLE).startup_seconds

    @functools.cached_property
    def has_overlays(self) -> bool:
        """Found by trying: containers, and many distributions, forbid user namespaces."""
        scratch = self.area.new_folder("run-")
        root, layers = str(scratch.root), (str(scratch.make_folder("lower")), str(scratch.make_folder("upper")))
        job = Job("command", root, root, root, "", confinement=Confinement(True, (), (layers,)), command=("true",))
        try:
            return self._server(None).run(job, Cancel()).code == 0
        finally:
            scratch.remove()

    @functools.cached_property
    def confines_programs(self) -> bool:
        """Whether the kernel keeps native code and subprocesses from the user's files."""
        return self.has_overlays or landlock.is_available()

    def run(self, job: Job, cancel: Cancel, preload: Preload = WHOLE) -> Ending:
        """Raises ServerGoneError where the server has died. Another is then ready for the next job."""
        self.runs += 1
        key = preload if job.mode == "fork" else None
        with self._using(key) as server:
            has_started = server.wait_until_ready()
            try:
                with self._slots.taken(is_fork=key is not None):
                    return server.run(job, cancel)
            except ServerGoneError:
                if has_started:
                    self._server(key, dead=server)
                raise

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            servers = list(self._servers.values())
            self._servers.clear()
        for server in servers:
            server.stop()
        for server in servers:
            server.close()
        self.area.remove()
