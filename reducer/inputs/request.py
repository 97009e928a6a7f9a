"""What every reader is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Request:
    """A file to read, with the options that say how a model in it is to be run."""

    path: Path
    target: str = "llvm"
    inputs: Path | None = None
    trust_pickle: bool = False


@dataclass(frozen=True)
class InputScript:
    """Valid Python. For a model this is its driver, and `files` are the files and folders that the driver loads."""

    text: str
    files: tuple[Path, ...] = ()
    check: str = ""  # statements that end a driver in a comparison with its model, where it has none
