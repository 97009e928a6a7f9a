"""The log through which a running candidate reports to the reducer, and the job that it was given."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .shared import graphs, values
from .wire import Wire

WIRE = Wire(graphs, values)
# The fields of reducer.running.job.Job. Empty in the fork server itself, whose hooks then report nothing.
job: dict[str, Any] = {}
_log = -1


def start(description: dict[str, Any]) -> None:
    global _log
    job.update(description)
    _log = open_log("events")


def open_log(name: str) -> int:
    return os.open(os.path.join(job["logs"], name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def emit(event: str, **fields: Any) -> None:
    """Append one line, unbuffered: the process may die at any moment."""
    if _log >= 0:
        with contextlib.suppress(OSError):  # a script may close descriptors that it does not own
            os.write(_log, (WIRE.dumps({"event": event, **fields}) + "\n").encode())


@contextlib.contextmanager
def own_work() -> Iterator[None]:
    """Mark work of ours, so that neither an error nor a crash in it is taken for the user's bug."""
    emit("hook", inside=True)
    try:
        yield
    except Exception as error:
        emit("note", text=f"{type(error).__name__}: {error}"[:500])
    emit("hook", inside=False)


def in_fork(work: Callable[[], object]) -> None:
    """Do `work`, which reports by `emit`, in a copy of this process that may crash or change what it likes."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    try:
        faulthandler.disable()
        for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT):
            signal.signal(number, signal.SIG_DFL)
        silence = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)  # OpenMP's threads do not survive a fork
        work()
    except Exception as error:
        emit("note", text=f"{type(error).__name__}: {error}"[:500])
    finally:
        os._exit(0)


def report_values(functions: dict[str, dict[str, values.Value]]) -> None:
    emit("values", functions=functions)


def report_stored(name: str, value: values.Value) -> None:
    emit("stored", values={name: value})


def report_seen(expressions: dict[str, str]) -> None:
    emit("seen", expressions=expressions)


def script_path() -> str:
    return str(job["script"])


def wants_data() -> bool:
    return bool(job.get("with_data"))


def store_folder() -> str:
    """Where to save real tensors; empty where this run saves none."""
    return str(job.get("store", ""))
