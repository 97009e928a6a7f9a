"""Find the scripts and models among a fuzzer's output."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs import drivers, node_ids, registry
from reducer.storage.folder import STATE

_IMPORT = re.compile(
    rb"(?m)^\s*(?:import|from)\s+((?:numpy|torch|onnx|onnxruntime|scipy|pytest|tvm|tvm_tirx|tilelang)\b[\w.]*)"
)
_HEAD = 1 << 16  # imports come early


def find(inputs: Sequence[Path], output: Path) -> dict[str, Path]:
    """By the name that the summary gives each: relative to the input folder, or as given where there are several."""
    found: dict[Path, tuple[str, Path]] = {}
    for given in inputs:
        if not node_ids.split(given)[0].exists():
            raise BadInputError(f"{given}: no such file or folder.")
        for path in _walk(given, output.resolve()) if given.is_dir() else [given]:
            name = path.relative_to(given) if len(inputs) == 1 else path
            found.setdefault(
                path.parent.resolve() / path.name, (os.fsencode(name).decode(errors="backslashreplace"), path)
            )
    if not found:
        raise BadInputError(f"{', '.join(map(str, inputs))}: there is no .py, .ipynb, .onnx or .pt2 file in it.")
    return dict(sorted(found.values()))


def _walk(top: Path, output: Path) -> Iterator[Path]:
    def is_searched(folder: Path) -> bool:
        is_ours_or_an_environment = any(os.path.exists(folder / mark) for mark in (STATE, "pyvenv.cfg"))
        return not folder.name.startswith(".") and folder.resolve() != output and not is_ours_or_an_environment

    if top.resolve() == output:
        raise BadInputError(f"The output folder is the input folder, {top}. Choose another -o.")
    for root, folders, files in os.walk(top):
        folders[:] = [name for name in folders if is_searched(Path(root, name))]
        names = [name for name in files if name.lower().endswith(registry.BATCH_SUFFIXES)]
        if not names:  # NNSmith's pickled model
            names = [name for name in files if name == "model.pth"]
        yield from (Path(root, name) for name in names if not name.startswith("._"))


def libraries(paths: Iterable[Path]) -> list[str]:
    """What the shared server is to preload: only well-known libraries, whose order of import does not matter."""
    names = {"numpy", "tvm"}
    for path, _ in map(node_ids.split, paths):
        if path.suffix.lower() in drivers.MODEL_SUFFIXES:
            names.add("onnx" if path.suffix.lower() == ".onnx" else "torch")
        elif path.is_file():
            with contextlib.suppress(OSError), path.open("rb") as file:
                names.update(name.decode() for name in _IMPORT.findall(file.read(_HEAD)))
    return sorted(names)
