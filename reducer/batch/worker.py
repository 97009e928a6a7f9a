"""What runs on a Dask worker. Inputs arrive and results leave as bytes, since no file system is shared."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import distributed

from reducer.batch import revisits, tasks
from reducer.batch.revisits import Revisit
from reducer.batch.tasks import Attempt, Triage
from reducer.findings import environment
from reducer.inputs.reading import Input
from reducer.judging.sighting import Sighting
from reducer.options import Options, find_python
from reducer.pipeline import single
from reducer.progress import Progress
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner, Setting
from reducer.storage.earlier import Stored
from reducer.storage.folder import STATE
from strategies.shared import family


@dataclass(frozen=True)
class Parcel:
    name: str  # of the input, among `files`
    files: Mapping[str, bytes]
    options: Options
    preload: tuple[str, ...]
    environment: Mapping[str, str | None]


@dataclass(frozen=True)
class Reply:
    worker: str
    build: str
    verdict: Triage = Triage()  # noqa: RUF009 - frozen
    attempt: Attempt = Attempt()  # noqa: RUF009
    revisit: Revisit = Revisit()  # noqa: RUF009
    files: Mapping[str, bytes] | None = None


_lock = threading.Lock()
# These stay warm from one task to the next, and end when the worker does.
_warm: dict[tuple[str, tuple[str, ...], str], tuple[Interpreter, str]] = {}


def _interpreter(options: Options, parcel: Parcel) -> tuple[Interpreter, str]:
    key = (options.python, parcel.preload, repr(parcel.environment))
    with _lock:
        if key not in _warm:
            interpreter = Interpreter(options.python, options.jobs, parcel.preload, parcel.environment)
            runner = Runner(interpreter, Input(interpreter.shared / "repro.py", "", ""), options)
            setting = Setting(mode="fork" if interpreter.can_fork() else "fresh")
            found = environment.describe(runner, setting, family.in_use(parcel.preload) or family.TVM)
            build = ", ".join(f"{name} {found[name]}" for name in ("tvm", "commit", "tvm_ffi", "llvm") if name in found)
            _warm[key] = interpreter, build or "no TVM"
        return _warm[key]


def decline(reason: str) -> Reply:
    return Reply("", "", Triage(reason=reason), Attempt(error=reason), Revisit(reason=reason))


@contextlib.contextmanager
def _unpacked(parcel: Parcel) -> Iterator[tuple[Interpreter, Path, Options, Reply]]:
    worker = distributed.get_worker()
    options = replace(parcel.options, python=find_python(parcel.options.python or None), jobs=worker.state.nthreads)
    options = replace(options, good=options.good and find_python(options.good, "--good"))
    interpreter, build = _interpreter(options, parcel)
    with single.working():
        area = interpreter.area.new_folder("parcel-")
        try:
            for name, content in parcel.files.items():
                area.write(Path("input", name), content)
            yield interpreter, area.root / "input" / parcel.name, options, Reply(worker.address, build)
        finally:
            area.remove()


def triage(parcel: Parcel) -> Reply:
    with _unpacked(parcel) as (interpreter, path, options, reply):
        return replace(reply, verdict=tasks.triage(interpreter, path, options))


def revisit(parcel: Parcel, stored: Stored, is_thorough: bool) -> Reply:
    with _unpacked(parcel) as (interpreter, path, options, reply):
        here = replace(stored, folder=path.parent)
        return replace(reply, revisit=revisits.revisit(interpreter, here, options, is_thorough))


def reduce(parcel: Parcel, wanted: Sighting) -> Reply:
    with _unpacked(parcel) as (interpreter, path, options, reply):
        output = path.parents[1] / "output"
        attempt = tasks.reduce(interpreter, path, output, options, wanted, Progress())
        written = {str(file.relative_to(output)): file for file in output.rglob("*") if file.is_file()}
        files = {name: file.read_bytes() for name, file in written.items() if not name.startswith(STATE)}
        return replace(reply, attempt=attempt, files=files)
