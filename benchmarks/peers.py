"""Shrink Ray and C-Vise, each with the interestingness test that a user would write."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import processes
from benchmarks.cases import ROOT, Case
from strategies.core.size import count_tokens

_SHRINK_RAY = "shrinkray==26.9.13"
_CORES = str(len(os.sched_getaffinity(0)))
_TEST_LIMIT = "60"

Command = Callable[[Path, Path], list[str]]  # from the test and the script


def find() -> dict[str, Command]:
    home = ROOT / ".venv-shrinkray"
    if not (home / "bin" / "shrinkray").exists():
        python = shutil.which("python3.12") or sys.exit("Shrink Ray needs python3.12 on PATH.")
        subprocess.run([python, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", "--prefer-binary", _SHRINK_RAY], check=True)
    cvise = shutil.which("cvise") or sys.exit("C-Vise is missing. On Debian: apt-get install cvise")
    ray = [str(home / "bin" / "shrinkray"), "--no-llm", "--ui", "basic", "--parallelism", _CORES]
    return {
        "Shrink Ray": lambda test, script: [*ray, "--timeout", _TEST_LIMIT, str(test), script.name],
        "C-Vise": lambda test, script: [
            cvise,
            "--not-c",
            "--n",
            _CORES,
            "--timeout",
            _TEST_LIMIT,
            str(test),
            script.name,
        ],
    }


def reduce(case: Case, command: Command, folder: Path, budget: int) -> Path:
    """The script as the peer has left it after `budget` seconds."""
    script, test = case.stage(folder), folder / "interesting.sh"
    code = case.code if (case.code or 0) >= 0 else 128 - (case.code or 0)
    test.write_text(
        f"#!/bin/sh\nulimit -c 0\n{shlex.quote(case.python)} crash.py > log 2>&1\n"
        f"test $? = {code} && grep -Eq {shlex.quote(case.output)} log\n"
    )
    test.chmod(0o755)
    before = count_tokens(script.read_text())
    done = processes.run(command(test, script), folder, budget)
    if done.code and count_tokens(script.read_text(errors="replace")) == before:
        sys.exit(f"The peer could not reduce {case.name}:\n{done.output[-2000:]}")
    return script
