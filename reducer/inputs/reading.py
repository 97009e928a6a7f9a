"""Turn the file that a user names into the script to reduce."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs import drivers, node_ids, registry, runners, tvmscript
from reducer.inputs.request import Request
from reducer.inputs.text import MOST_NESTING

__all__ = ["MOST_NESTING", "Input", "digest", "read"]


@dataclass(frozen=True)
class Input:
    """The user's file as a script, which runs as if it lay in that file's folder."""

    path: Path
    text: str  # valid Python, with "\n" for line ends, to be saved as UTF-8
    digest: str  # of the file as it is
    files: tuple[Path, ...] = ()  # the files and folders that a model's driver loads, the model first
    check: str = ""  # as in a reader's InputScript
    test: str = ""  # of a pytest node id
    is_excerpt: bool = False  # we made it from a part of the user's model, so no form of it replaces their script

    @property
    def script_name(self) -> str:
        """Never the name of a model file, which lies beside its driver."""
        return self.path.name if self.path.suffix == ".py" else "repro.py"

    def as_workaround(self, text: str) -> str:
        """Return a changed form of the script as it is written to the output folder."""
        return drivers.for_any_folder(text, self.path) if self.files else text


def read(path: Path, target: str = "llvm", inputs: Path | None = None, trust_pickle: bool = False) -> Input:
    path, test = node_ids.split(path)
    reader = registry.reader_for(path)
    try:
        _require_content(path)
        if inputs is not None:
            if not reader.is_model:
                raise BadInputError(f"--inputs is for a model file, and {path} is a script. Load them in the script.")
            _require_content(inputs)
        script = reader.read(Request(path, target, inputs, trust_pickle))
        if test:
            summed = hashlib.sha256(os.fsencode(f"{digest(path)}::{test}")).hexdigest()
            text = runners.with_plain_pytest(node_ids.selecting(script.text, test, path))
            return Input(path.absolute(), text, summed, test=test)
        text = script.text
        if not reader.is_model:
            text = tvmscript.with_driver(runners.with_plain_pytest(runners.with_runner(text)), target)
        return Input(path.absolute(), text, digest(path), tuple(file.absolute() for file in script.files), script.check)
    except OSError as error:
        raise BadInputError(f"{error.filename or path}: cannot be read: {error.strerror}.") from error


def _require_content(path: Path) -> None:
    if not path.is_file():
        raise BadInputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}.")
    if not path.stat().st_size:
        raise BadInputError(f"{path}: the file is empty.")


def digest(path: Path) -> str:
    summed = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            summed.update(block)
    return summed.hexdigest()
