"""Run a command within a time limit, and measure it."""

from __future__ import annotations

import contextlib
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.cases import HANG_AFTER, Case

_POLL, _GRACE, _PLAIN_LIMIT = 0.25, 10, 1800


@dataclass(frozen=True)
class Measured:
    code: int | None  # None: stopped at the limit
    output: str
    seconds: float
    peak_bytes: int  # of the command's own process


def run(command: Sequence[str | Path], folder: Path, limit: float, grace: float = _GRACE) -> Measured:
    with tempfile.TemporaryFile() as log:
        started, peak = time.monotonic(), 0
        code: int | None = None
        process = psutil.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        while code is None and time.monotonic() - started < limit:
            with contextlib.suppress(psutil.TimeoutExpired, OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max([peak, *(1024 * int(size) for size in re.findall(r"VmHWM:\s*(\d+)", status))])
                code = process.wait(_POLL)
        seconds = time.monotonic() - started
        if code is None:
            _stop(process, grace)
        log.seek(0)
        return Measured(code and int(code), log.read().decode(errors="replace"), seconds, peak)


def _stop(process: psutil.Process, grace: float) -> None:
    """An interrupt first, so that a reducer can save its best result."""
    family = [process, *process.children(recursive=True)]
    process.send_signal(signal.SIGINT)
    for survivor in psutil.wait_procs(family, grace)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            survivor.kill()


def plainly(case: Case, script: Path) -> Measured:
    return run([case.python, script.name], script.parent, HANG_AFTER if case.code is None else _PLAIN_LIMIT, grace=0)


def shows_failure(case: Case, plain: Measured) -> bool:
    return plain.code == case.code and bool(re.search(case.output, plain.output))


def is_same_failure(case: Case, repro: Path) -> bool:
    """Any two wrong results look alike, so where there is a fix, it has to cure the script."""
    plain = plainly(case, repro)
    if not case.fix:
        return shows_failure(case, plain)
    fixed = run([*case.fixed_python, repro.name], repro.parent, _PLAIN_LIMIT, grace=0)
    return plain.code == 1 and "AssertionError" in plain.output and fixed.code == 0
