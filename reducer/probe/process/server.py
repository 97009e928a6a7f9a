"""The fork server: start each job in a child, bound its time and output, and leave no process behind.

The reducer sends one socket for each job over the control socket. The job arrives on it as a line of JSON, and
the child's pid and then its ending go back. A job's socket closing cancels it. The control socket closing, which
also happens when the reducer is killed, ends every child and then the server.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import resource
import select
import signal
import socket
import time

from .. import jobs, protocol
from . import crashes, launching, memory, preload
from .removal import remove_tree

_KEPT_OUTPUT = 256 * 1024  # of the start, and again of the end
_TICK = 0.1
_CRASH_GRACE = 3.0  # a crash handler can deadlock, or hang on a corrupt heap
_BACKTRACE_GRACE = 30.0  # TVM's own handler reads debug information, which is slow in a large build


class _Run:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        with connection.makefile("rb") as stream:
            self.job: jobs.Job = protocol.WIRE.loads(stream.readline())
        self.output, writer = os.pipe()
        server = os.getpid()
        self.pid = os.fork()
        if self.pid == 0:
            launching.become_child(self.job, writer, server, _own_descriptors)
        os.close(writer)
        os.set_blocking(self.output, False)
        self.head, self.tail = b"", b""
        self.open = True
        self.started = self.progressed = time.monotonic()
        self.events_size = 0
        self.kill_at: float | None = None
        self.ending: jobs.Reason = ""
        self.inherited = memory.held_by(os.getpid()) if self.job.mode == "fork" else 0
        self.peak = 0
        self.reply(jobs.Started(self.pid))

    def reply(self, message: object) -> None:
        with contextlib.suppress(OSError):
            self.connection.sendall(protocol.WIRE.dumps(message).encode() + b"\n")

    def read_output(self) -> bool:
        try:
            data = os.read(self.output, 1 << 16)
        except BlockingIOError:
            return False
        self.open = bool(data)
        room = _KEPT_OUTPUT - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-_KEPT_OUTPUT:]
        return self.open

    def log_size(self, name: str) -> int:
        try:
            return os.stat(os.path.join(self.job.logs, name)).st_size
        except OSError:
            return 0

    def check_clock(self, now: float) -> None:
        if self.kill_at is not None:
            if now >= self.kill_at:
                _kill(self.pid)
            return
        if (size := self.log_size("events")) != self.events_size:
            self.events_size, self.progressed = size, now
        timeout, stall = self.job.timeout, self.job.stall
        self.peak = max(self.peak, memory.resident(self.pid) - self.inherited)
        if self.job.memory and self.peak > self.job.memory:
            self.ending, self.kill_at = "memory", now
        elif self.job.deadline and now >= self.job.deadline:
            self.ending, self.kill_at = "late", now
        elif self.log_size("fault") or self.log_size("fault-child"):
            self.ending = "crashed"
            self.kill_at = now + (_BACKTRACE_GRACE if self.job.watch.tvm_backtrace else _CRASH_GRACE)
        elif (timeout and now - self.started > timeout) or (stall and now - self.progressed > stall):
            self.ending, self.kill_at = "timeout", now
            if self.job.mode != "command":
                os.kill(self.pid, crashes.WHERE_ARE_YOU)
                self.kill_at = now + _TICK

    def finish(self, status: int, most_resident: int) -> None:
        for _ in range(64):  # bounded, as a surviving grandchild may write for ever
            if not self.read_output():
                break
        if self.job.mode != "fork":  # the kernel's count misses no peak, but includes what a fork inherits
            self.peak = max(self.peak, most_resident)
        if self.job.memory and self.peak > self.job.memory:
            self.ending = "memory"
        output, seconds = (self.head + self.tail).decode(errors="replace"), time.monotonic() - self.started
        self.reply(jobs.Ending(os.waitstatus_to_exitcode(status), self.ending, output, seconds, self.peak))
        os.close(self.output)
        self.connection.close()


def _kill(pid: int) -> None:
    for send in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            send(pid, signal.SIGKILL)


def _children() -> set[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as file:
            return set(map(int, file.read().split()))
    except FileNotFoundError:  # a kernel built without that file
        return {int(name) for name in os.listdir("/proc") if name.isdigit() and _parent(name) == os.getpid()}


def _parent(pid: str) -> int:
    try:
        with open(f"/proc/{pid}/stat") as file:
            return int(file.read().rpartition(")")[2].split()[1])
    except OSError:
        return 0


def _end_children(spared: set[int]) -> None:
    """End adopted descendants, generation by generation, including those that left their process group."""
    while strays := _children() - spared:
        for pid in strays:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


_own_descriptors: set[int] = set()  # a child must not hold these open, or nobody would see them close


def _serve(control: socket.socket) -> None:
    wakeup, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    runs: list[_Run] = []
    control.send(b"ready")
    while True:
        connections = [run.connection.fileno() for run in runs]
        poller = select.poll()
        for descriptor in (control.fileno(), wakeup, *connections, *(run.output for run in runs if run.open)):
            poller.register(descriptor, select.POLLIN)
        ready = {descriptor for descriptor, _ in poller.poll(_TICK * 1000 if runs else None)}
        if wakeup in ready:
            os.read(wakeup, 4096)
        for run in list(runs):
            if run.output in ready:
                run.read_output()
            if run.connection.fileno() in ready:
                _kill(run.pid)
            run.check_clock(time.monotonic())
            if os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                _kill(run.pid)  # its group, while the unreaped leader still reserves the number
                _, status, usage = os.wait4(run.pid, 0)
                runs.remove(run)
                _end_children(spared={other.pid for other in runs})
                run.finish(status, usage.ru_maxrss << 10)
        if control.fileno() in ready:
            request, descriptors, *_ = socket.recv_fds(control, 16, 1)
            if not descriptors:
                return
            if request == b"preload":
                with socket.socket(fileno=descriptors[0]) as connection, connection.makefile("rb") as stream:
                    preload.load_more(json.loads(stream.readline() or "[]"))
                continue
            _own_descriptors.clear()
            _own_descriptors.update((control.fileno(), wakeup, waker, *descriptors))
            _own_descriptors.update(held for run in runs for held in (run.connection.fileno(), run.output))
            with contextlib.suppress(ValueError):  # cancelled before it was described
                runs.append(_Run(socket.socket(fileno=descriptors[0])))


def main(arguments: list[str]) -> None:
    control = socket.socket(fileno=int(arguments[0]))
    settings = json.loads(arguments[1])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if settings["preload"] is not None:
        launching.confine_server(os.getcwd(), protocol.WIRE.loads(settings["confinement"]))
    launching.adopt_orphans()
    # Nothing is sent before we are ready, so until then SIGIO means that the reducer is gone, and ends us.
    flags = fcntl.fcntl(control, fcntl.F_GETFL)
    fcntl.fcntl(control, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(control, fcntl.F_SETFL, flags | os.O_ASYNC)
    if settings["preload"] is not None:
        preload.load(settings["preload"], settings["prelude"])
    fcntl.fcntl(control, fcntl.F_SETFL, flags)
    try:
        with contextlib.suppress(ConnectionError):
            _serve(control)
    finally:
        _end_children(spared=set())
        if settings["remove"]:
            remove_tree(settings["remove"])
        os._exit(0)
