"""Confine the fork server, and turn a fresh fork of it into a job's process."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import traceback
from collections.abc import Iterable
from typing import NoReturn

from .. import jobs
from ..confinement import caches, landlock, overlay, redirection
from . import child

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_libc = ctypes.CDLL(None)
_origin: overlay.RealMounts | None = None  # of a server that overlays confine


def adopt_orphans() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def confine_server(scratch: str, confinement: jobs.Confinement) -> None:
    """Call this before any preloading: a module that a script imports may be the user's own, wherever it lies."""
    global _origin
    if confinement.overlay:
        _origin = overlay.confine_server(scratch, confinement)
    else:
        landlock.confine([scratch, *confinement.writable])
        caches.move(scratch, confinement.writable)
        redirection.refuse_writes(scratch, confinement.writable)
    os.chdir(scratch)


def become_child(job: jobs.Job, output: int, server: int, servers_descriptors: Iterable[int]) -> NoReturn:
    try:
        os.setsid()
        adopt_orphans()  # they reach the server only when it ends
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        for descriptor in (output, *servers_descriptors):
            os.close(descriptor)
        _confine(job)
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # last, since a new user namespace clears it
        if os.getppid() != server:
            os._exit(1)
        os.chdir(job.cwd)
        os.environ.update(job.environment)
        if job.mode == "fork":
            child.run_forked(job)
        child.describe(job)
        command = child.command(job) if job.mode == "fresh" else list(job.command)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(command[0], command)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(127)


def _confine(job: jobs.Job) -> None:
    if job.confinement is None:
        return
    try:
        if job.confinement.overlay:
            overlay.confine(job.scratch, job.confinement, _origin)
        else:
            landlock.confine([job.scratch, *job.confinement.writable])
            caches.move(job.scratch, job.confinement.writable)
    except OSError as error:
        print(f"{jobs.CANNOT_CONFINE}{error}", file=sys.stderr, flush=True)
        os._exit(127)
