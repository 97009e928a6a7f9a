"""Run a batch's work on a Dask cluster. Dask itself runs a lost worker's tasks again."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed
from loguru import logger

import reducer
from reducer.batch import companions, worker
from reducer.batch.revisits import Revisit
from reducer.batch.sites import Order, Site, ahead, share_of, time_left
from reducer.batch.tasks import Attempt, Triage
from reducer.batch.worker import Parcel, Reply
from reducer.errors import ReduceError
from reducer.inputs import node_ids
from reducer.options import Options
from reducer.progress import Progress
from reducer.storage.earlier import StoredResult
from reducer.storage.folder import OutputFolder

_CONNECT_WITHIN = 5
_WITHOUT_WORKERS = 60.0  # seconds to wait for one to join or restart
# A worker sets these for itself, and TVM obeys them. Candidates get the values that they have where `reduce` runs.
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_SET_BY_DASK = (*_THREADS, "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED")
_LOST = "several workers died while running it"


class Cluster(Site):
    def __init__(self, address: str, options: Options, preload: Sequence[str], progress: Progress) -> None:
        self._options, self._preload, self._progress = options, tuple(preload), progress
        self._builds: dict[str, set[str]] = collections.defaultdict(set)
        self._command = uuid.uuid4().hex
        self._checked: set[str] = set()  # the workers that have our release
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_WITHIN, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ReduceError(
                f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`."
            ) from error
        self._check_releases()

    def _check_releases(self) -> None:
        # A lambda travels as code, so this also runs where our package is missing.
        version = "importlib.util.find_spec('reducer') and importlib.import_module('reducer').__version__"
        found = self._client.run(lambda: eval(version, {"importlib": __import__("importlib.util")}), on_error="return")
        if wrong := [name for name, installed in found.items() if installed != reducer.__version__]:
            self.close()
            raise ReduceError(
                f"Install tvm-reduce {reducer.__version__} on every worker, and restart it. "
                f"It is not on {', '.join(wrong)}."
            )
        self._checked.update(found)

    def _submit(self, task: Any, path: Path, options: Options, *arguments: object, more: Sequence[Path] = ()) -> Any:
        try:
            files = companions.gather(path, options, more)
        except companions.TooLargeError as error:
            return self._client.submit(worker.decline, str(error), pure=False)
        variables = {name: os.environ.get(name) for name in _SET_BY_DASK}
        parcel = Parcel(self._command, node_ids.name_of(path), files, options, self._preload, variables)
        return self._client.submit(task, parcel, *arguments, pure=False)

    def _reply(self, future: Any) -> Reply | None:
        """None for an input that Dask has given up on."""
        last_seen = time.monotonic()
        while True:
            try:
                reply: Reply = future.result(timeout=2)
                break
            except distributed.KilledWorker:
                return None
            except distributed.TimeoutError:
                last_seen = time.monotonic() if self._threads() else last_seen
            except CancelledError as error:
                raise ReduceError("The scheduler is gone. Start it again, and go on with --resume.") from error
            except Exception:
                self._check_releases()  # a worker of another release that has joined since may be the cause
                raise
            if time.monotonic() - last_seen > _WITHOUT_WORKERS:
                raise ReduceError(
                    "The scheduler has no workers. Start one with `dask worker`, and go on with --resume."
                )
        if reply.worker:
            if reply.worker not in self._checked:
                self._check_releases()
                self._checked.add(reply.worker)
            self._builds[reply.build].add(reply.worker)
        return reply

    def _threads(self) -> int:
        try:
            return int(sum(self._client.nthreads().values()))
        except Exception as error:  # Dask raises several kinds for a lost connection
            raise ReduceError("The scheduler is gone. Start it again, and go on with --resume.") from error

    def triage(self, paths: Iterable[Path], deadline: float | None) -> Iterator[Triage]:
        if not (threads := self._threads()):
            logger.info("Waiting for a worker to join.")
        futures = (
            self._submit(worker.triage, path, replace(self._options, budget=time_left(deadline, self._progress)))
            for path in paths
        )
        for reply in map(self._reply, ahead(futures, 16 * max(threads, 2))):
            yield reply.verdict if reply else Triage(reason=_LOST)

    def revisit(self, results: Sequence[StoredResult], deadline: float | None, is_thorough: bool) -> Iterator[Revisit]:
        def submit(stored: StoredResult) -> Any:
            options = replace(self._options, budget=time_left(deadline, self._progress), arguments=stored.arguments)
            twin = [stored.folder / "passing.py"]
            return self._submit(worker.revisit, stored.folder / "repro.py", options, stored, is_thorough, more=twin)

        for reply in map(self._reply, ahead(map(submit, results), 16 * max(self._threads(), 2))):
            yield reply.revisit if reply else Revisit(reason=_LOST)

    def reduce(self, orders: Sequence[Order], deadline: float | None) -> Iterator[Attempt]:
        threads = max(self._threads(), 1)

        def submit(index: int) -> Any:
            share = deadline and max(share_of(orders[index:], deadline - self._progress.seconds, threads), 0.1)
            options = replace(self._options, budget=share, resume=False)
            return self._submit(worker.reduce, orders[index].path, options, orders[index].wanted)

        futures = map(submit, range(len(orders)))
        for order, reply in zip(orders, map(self._reply, ahead(futures, threads - 1 if deadline else 2 * threads))):
            if reply and reply.files and reply.attempt.repro:
                with OutputFolder(order.output) as folder:
                    folder.start_afresh()
                    for name, content in reply.files.items():
                        if name == "result.json":  # it names the worker's copy of the input
                            folder.write_json(name, {**json.loads(content), "input": str(order.path.absolute())})
                        else:
                            folder.write(name, content)
            yield reply.attempt if reply else Attempt(error=_LOST)

    def behind(self, members: Sequence[tuple[Path, Attempt]], deadline: float | None) -> Iterator[dict[str, bytes]]:
        options = replace(self._options, budget=time_left(deadline, self._progress))
        futures = (self._submit(worker.look_behind, path, options, bucket) for path, bucket in members)
        for reply in map(self._reply, ahead(futures, 2 * max(self._threads(), 1))):
            yield dict(reply.files or {}) if reply else {}

    def warnings(self) -> list[str]:
        builds = "; ".join(
            f"{build} on {', '.join(sorted(workers))}" for build, workers in sorted(self._builds.items())
        )
        if len(self._builds) < 2:
            return []
        return [f"The workers have different builds of TVM, which can split or hide a bug: {builds}."]

    def _release_workers(self) -> None:
        with contextlib.suppress(Exception):  # Dask raises several kinds for a lost connection
            self._client.run(worker.release, self._command, on_error="ignore")

    def close(self) -> None:
        releasing = threading.Thread(target=self._release_workers, daemon=True)  # a frozen worker never answers
        releasing.start()
        releasing.join(2)
        with contextlib.suppress(Exception):
            self._client.close(timeout=2)
