"""What the user asked for."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from reducer.errors import BadInputError
from reducer.machine import usable_cores

AXES = ("model", "ir", "config", "passes", "python")
_UNITS = {"": 1 << 20, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


@dataclass(frozen=True)
class Options:
    python: str
    jobs: int = field(default_factory=usable_cores)
    signature: str | None = None
    timeout: float | None = None
    budget: float | None = None
    memory: int | None = None
    resume: bool = False
    axes: tuple[str, ...] = AXES
    arguments: tuple[str, ...] = ()
    target: str = "llvm"
    test: str | None = None
    also_on: tuple[str, ...] = ()
    writable: tuple[Path, ...] = ()
    inputs: Path | None = None
    trust_pickle: bool = False
    good: str | None = None

    def __post_init__(self) -> None:
        for name in ("jobs", "timeout", "budget"):
            value = getattr(self, name)
            if value is not None and not 0 < value < float("inf"):
                raise BadInputError(f"--{name} must be a number above 0, not {value}.")
        if self.signature is not None and not self.signature.strip():
            raise BadInputError("--signature is empty. Leave it out to reduce whatever failure the input has.")
        if self.test is not None and self.good is not None:
            raise BadInputError("--test decides alone what is interesting, so have it run the good build: drop --good.")
        if self.test is not None and (self.signature or not self.test.strip()):
            raise BadInputError("--test needs a command, and decides alone what is interesting: drop --signature.")


def find_python(given: str | os.PathLike[str] | None, option: str = "--python") -> str:
    """Symbolic links are kept: a virtual environment is known by the path that its python was started with."""
    if given is None:
        own = importlib.util.find_spec("tvm") is not None
        return sys.executable if own else shutil.which("python") or shutil.which("python3") or sys.executable
    found = shutil.which(os.path.expanduser(given))
    if found is None:
        raise BadInputError(f"{option} {given}: no such program. Give the path of a Python interpreter that has TVM.")
    return os.path.abspath(found)


def choose_axes(only: list[str], skip: list[str]) -> tuple[str, ...]:
    only, skip = ([name.strip() for given in option for name in given.split(",")] for option in (only, skip))
    if unknown := [name for name in (*only, *skip) if name not in AXES]:
        raise BadInputError(f"There is no axis {unknown[0]!r}. The axes are {', '.join(AXES)}.")
    chosen = tuple(axis for axis in AXES if axis in (only or AXES) and axis not in skip)
    if not chosen:
        raise BadInputError("--only and --skip leave no axis to reduce.")
    return chosen


def parse_memory(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([KMGT]?)(?:I?B)?", text.strip().upper())
    if not match or not float(match[1]):
        raise BadInputError(f"--memory {text}: give a size such as 4G or 1500M.")
    return int(float(match[1]) * _UNITS[match[2]])
