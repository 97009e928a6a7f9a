"""What runs on a Dask worker. Inputs arrive and results leave as bytes, since no file system is shared."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import distributed

from reducer.batch import behind, revisits, tasks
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
from reducer.storage.earlier import StoredResult
from reducer.storage.folder import STATE
from strategies.shared import family


@dataclass(frozen=True)
class Parcel:
    command: str  # differs each time that `reduce` is run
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


@dataclass
class _Session:
    """What stays warm from one task of a command to the next. No later command may use it: TVM may have changed."""

    interpreter: Interpreter
    build: str
    confirmed: list[Sighting] = field(default_factory=list)
    tasks: int = 0  # that are under way


_MOST_IDLE = 2  # two commands may take turns on a worker, and one that is killed never releases its session
_lock = threading.Lock()
_sessions: dict[str, _Session] = {}  # by command, the latest used last


def _start(options: Options, parcel: Parcel) -> _Session:
    with contextlib.ExitStack() as on_error:
        interpreter = Interpreter(options.python, options.jobs, parcel.preload, options.writable, parcel.environment)
        on_error.enter_context(interpreter)
        runner = Runner(interpreter, Input(interpreter.shared / "repro.py", "", ""), options)
        setting = Setting(mode="fork" if interpreter.can_fork() else "fresh")
        found = environment.describe(runner, setting, family.in_use(parcel.preload) or family.TVM)
        on_error.pop_all()
    build = ", ".join(f"{name} {found[name]}" for name in ("tvm", "commit", "tvm_ffi", "llvm") if name in found)
    return _Session(interpreter, build or "no TVM")


@contextlib.contextmanager
def _session(options: Options, parcel: Parcel) -> Iterator[_Session]:
    with _lock:
        session = _sessions.pop(parcel.command, None) or _start(options, parcel)
        _sessions[parcel.command] = session
        session.tasks += 1
    try:
        yield session
    finally:
        with _lock:
            session.tasks -= 1
            idle = [command for command, each in _sessions.items() if not each.tasks]
            for command in idle[:-_MOST_IDLE]:
                _sessions.pop(command).interpreter.close()


def _release(command: str) -> None:
    with _lock:
        if session := _sessions.pop(command, None):
            session.interpreter.close()


def release(command: str) -> None:
    """End the servers of a command that is over. Dask calls this in its event loop, which must not wait."""
    threading.Thread(target=_release, args=(command,)).start()


def decline(reason: str) -> Reply:
    return Reply("", "", Triage(reason=reason), Attempt(error=reason), Revisit(reason=reason))


@contextlib.contextmanager
def _unpacked(parcel: Parcel) -> Iterator[tuple[_Session, Path, Options, Reply]]:
    worker = distributed.get_worker()
    options = replace(parcel.options, python=find_python(parcel.options.python or None), jobs=worker.state.nthreads)
    options = replace(options, good=options.good and find_python(options.good, "--good"))
    with _session(options, parcel) as session, single.working():
        area = session.interpreter.area.new_folder("parcel-")
        try:
            for name, content in parcel.files.items():
                area.write(Path("input", name), content)
            yield session, area.root / "input" / parcel.name, options, Reply(worker.address, session.build)
        finally:
            area.remove()


def triage(parcel: Parcel) -> Reply:
    with _unpacked(parcel) as (session, path, options, reply):
        return replace(reply, verdict=tasks.triage(session.interpreter, path, options, session.confirmed))


def revisit(parcel: Parcel, stored: StoredResult, is_thorough: bool) -> Reply:
    with _unpacked(parcel) as (session, path, options, reply):
        here = replace(stored, folder=path.parent)
        return replace(reply, revisit=revisits.revisit(session.interpreter, here, options, is_thorough))


def look_behind(parcel: Parcel, bucket: Attempt) -> Reply:
    with _unpacked(parcel) as (session, path, options, reply):
        return replace(reply, files=behind.inputs_behind(session.interpreter, path, options, bucket))


def reduce(parcel: Parcel, wanted: Sighting | None) -> Reply:
    with _unpacked(parcel) as (session, path, options, reply):
        output = path.parents[1] / "output"
        attempt = tasks.reduce(session.interpreter, path, output, options, wanted, Progress())
        written = {str(file.relative_to(output)): file for file in output.rglob("*") if file.is_file()}
        files = {name: file.read_bytes() for name, file in written.items() if not name.startswith(STATE)}
        return replace(reply, attempt=attempt, files=files)
