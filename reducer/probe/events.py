"""The log through which a running script reports to the reducer."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

from . import jobs, protocol, state
from .shared import values

FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
_FORK_LIMIT = 300  # seconds; a fork of a process with threads can deadlock


def start(job: jobs.Job) -> None:
    state.start(job)
    state.current().log = open_log("events")


def open_log(name: str) -> int:
    return os.open(os.path.join(state.current().job.logs, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def emit(event: protocol.Event) -> None:
    """Append one line, unbuffered: the process may die at any moment."""
    if (log := state.current().log) >= 0:
        with contextlib.suppress(OSError):  # a script may close descriptors that it does not own
            os.write(log, f"{os.getpid()} {protocol.WIRE.dumps(event)}\n".encode())


def is_scripts_call() -> bool:
    """Whether a call made now comes from the script, and not from within a step, our own work or the fork server."""
    return state.current().log >= 0 and not state.current().thread.is_nested


def is_own_work() -> bool:
    return state.current().thread.is_own_work


@contextlib.contextmanager
def nested() -> Iterator[None]:
    """Calls made in here are not the script's own."""
    thread = state.current().thread
    before, thread.is_nested = thread.is_nested, True
    try:
        yield
    finally:
        thread.is_nested = before


def degrade(what: str, error: BaseException) -> None:
    emit(protocol.Degraded(what, " ".join(f"{type(error).__name__}: {error}".split())[:300]))


@contextlib.contextmanager
def own_work(what: str) -> Iterator[None]:
    """Mark work of ours, so that neither an error nor a crash in it is taken for the user's bug."""
    thread = state.current().thread
    before, thread.is_own_work = thread.is_own_work, True
    emit(protocol.InHook(True))
    try:
        with nested():
            yield
    except Exception as error:
        degrade(what, error)
    finally:
        thread.is_own_work = before
        emit(protocol.InHook(before))


def in_fork(what: str, work: Callable[[], object], may_crash: bool = False) -> None:
    """Do `work`, which reports by `emit`, in a copy of this process that may crash or change what it likes."""
    with own_work(what):
        child = os.fork()
        if not child:
            ignore_crashes()
            _quietly(what, work, _FORK_LIMIT)
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status) and not may_crash:
            emit(protocol.Degraded(what, f"it died of {signal.Signals(os.WTERMSIG(status)).name}"))


def as_the_scripts_child(work: Callable[[], object], seconds: int) -> None:
    """Do `work` in a copy of this process whose steps and crashes count, as those of any child of the script do."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    known = state.current()
    known.thread, known.running = state.ThreadState(), []
    _quietly("playing a step again", work, seconds)


def ignore_crashes() -> None:
    """A crash of this process is then no failure of the script's."""
    faulthandler.disable()
    for number in FATAL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def _quietly(what: str, work: Callable[[], object], seconds: int) -> NoReturn:
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        silence = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)  # OpenMP's threads do not survive a fork
        os.environ["TVM_NUM_THREADS"] = "1"
        work()
    except Exception as error:
        degrade(what, error)
    finally:
        os._exit(0)


def report_values(functions: dict[str, dict[str, values.Value]]) -> None:
    emit(protocol.Values(functions))


def report_stored(name: str, value: values.Value) -> None:
    emit(protocol.Stored(name, value))


def report_seen(expressions: dict[str, str]) -> None:
    emit(protocol.Seen(expressions))
