"""Shrink Ray, C-Vise and TileLang's AutoDD, each with the test that a user would give it."""

from __future__ import annotations

import functools
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import processes, warm_test
from benchmarks.cases import ROOT, Case, python_of
from reducer.machine import usable_cores
from strategies.core.size import count_tokens

_SHRINK_RAY = ("shrinkray==26.9.13", "tree-sitter-language-pack<2")  # it crashes with 2.3
CASES = ("onnx_empty_slice", "tirx/narrow_clz", "tirx/unrolled_division")  # AutoDD needs a failure with a message
_CORES = str(usable_cores())
_TEST_LIMIT = ["--timeout", str(warm_test.LIMIT)]

# From a case, its staged script and a budget in seconds, to the script as the peer has left it.
Peer = Callable[[Case, Path, int], Path]


def every() -> dict[str, Peer]:
    shrink_ray = [_shrink_ray(), "--no-llm", "--ui", "basic", "--parallelism", _CORES]
    return {
        "Shrink Ray": functools.partial(_general, shrink_ray),
        "C-Vise": functools.partial(_general, [_cvise(), "--not-c", "--n", _CORES]),
        "AutoDD": _autodd,
    }


def _shrink_ray() -> str:
    home = ROOT / ".venv-shrinkray"
    if not (home / "bin" / "shrinkray").exists():
        python = shutil.which("python3.12") or sys.exit("Shrink Ray needs python3.12 on PATH.")
        subprocess.run([python, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", "--prefer-binary", *_SHRINK_RAY], check=True)
    return str(home / "bin" / "shrinkray")


def _cvise() -> str:
    return shutil.which("cvise") or sys.exit("C-Vise is missing. On Debian: apt-get install cvise")


def _general(command: Sequence[str], case: Case, script: Path, budget: int) -> Path:
    test, before = script.with_name("interesting.sh"), count_tokens(script.read_text())
    with warm_test.serving(case, script) as client:
        test.write_text(f"#!/bin/sh\nexec {client}\n")
        test.chmod(0o755)
        done = processes.run([*command, *_TEST_LIMIT, test, script.name], script.parent, budget)
    if done.code and count_tokens(script.read_text(errors="replace")) == before:
        sys.exit(f"The peer could not reduce {case.name}:\n{done.output[-2000:]}")
    return script


def _autodd(case: Case, script: Path, budget: int) -> Path:
    """It is one file of TileLang's, which runs under any Python. `runner` is the faster of its two backends."""
    (source,) = Path(python_of("tilelang")).parents[1].glob("lib/*/site-packages/tilelang/autodd.py")
    program = shutil.copy(source, script.parent)  # where it lies, its neighbours would shadow other modules
    result = script.with_name("reduced.py")
    options = ["--err-msg", case.output, "-o", result.name, "--backend", "runner", "-j", _CORES, *_TEST_LIMIT]
    done = processes.run([case.python, program, script.name, *options], script.parent, budget)
    if done.code and not result.exists():
        sys.exit(f"AutoDD could not reduce {case.name}:\n{done.output[-2000:]}")
    return result if result.exists() else script
