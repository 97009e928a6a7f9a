"""The user's interpreter, with its servers and temporary folder. One serves a whole batch."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Mapping, Sequence

from loguru import logger

from reducer.area import Area
from reducer.errors import CancelledError
from reducer.probe.confinement import landlock
from reducer.probe.protocol import Confinement, Ending, Job
from reducer.running.server import Server, ServerGoneError
from reducer.search.cancel import Cancel


class Interpreter:
    """Runs jobs, at most `jobs` at a time. `environment` overrides variables; None removes one."""

    def __init__(
        self, python: str, jobs: int, preload: Sequence[str], environment: Mapping[str, str | None] | None = None
    ) -> None:
        self._environment = environment or {}
        self.python, self.jobs = python, jobs
        self.area = Area.temporary()
        self.shared = self.area.make_folder("shared")  # every run may write here
        self._preload = list(preload)
        self._slots = threading.BoundedSemaphore(jobs)
        self._lock, self._preloading = threading.Lock(), threading.Lock()
        self.is_closed = False
        self.runs = 0
        self._servers: dict[str | None, Server] = {}  # by prelude; under None, the one that preloads nothing
        self._server(None)
        if preload:
            self._server("")  # it warms up while the first fresh run is under way

    def __enter__(self) -> Interpreter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _server(self, prelude: str | None, dead: Server | None = None) -> Server:
        with self._lock:
            if self.is_closed:
                raise CancelledError
            if self._servers.get(prelude) is dead:
                preload = None if prelude is None else self._preload
                self._servers[prelude] = Server(self.python, self.area, preload, prelude or "", self._environment)
                if dead:
                    logger.warning("A fork server died; starting another.")
                    dead.close()
            return self._servers[prelude]

    def also_preload(self, names: Sequence[str]) -> None:
        """For the jobs from now on. The server keeps no job's clock while it imports, so none may be under way."""
        with self._preloading, contextlib.ExitStack() as slots:
            for _ in range(self.jobs):
                slots.enter_context(self._slots)
            self._server("").preload(names)

    def can_fork(self, prelude: str = "") -> bool:
        """False where preloading itself crashes."""
        return self._server(prelude).wait_until_ready()

    def startup_seconds(self) -> float:
        """How long the libraries take to import here, now."""
        return self._server("").startup_seconds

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

    def run(self, job: Job, cancel: Cancel, prelude: str = "") -> Ending:
        """Raises ServerGoneError where the server has died. Another is then ready for the next job."""
        self.runs += 1
        key = prelude if job.mode == "fork" else None
        server = self._server(key)
        has_started = server.wait_until_ready()
        try:
            with self._slots:
                return server.run(job, cancel)
        except ServerGoneError:
            if has_started:
                self._server(key, dead=server)
            raise

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
        servers = list(self._servers.values())
        for server in servers:
            server.stop()
        for server in servers:
            server.close()
        self.area.remove()
