"""The reader for each kind of file. To add a kind, write its `read` in `readers/` and add a line here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from reducer.inputs import drivers
from reducer.inputs.readers import exported_program, mail, notebook, onnx_model, pickled_model, report, script
from reducer.inputs.request import InputScript, Request


@dataclass(frozen=True)
class Reader:
    """One kind of input. `read` raises BadInputError for a file that is not what its suffix says."""

    suffixes: tuple[str, ...]
    read: Callable[[Request], InputScript]
    is_model: bool = False  # only a model takes --inputs
    in_batches: bool = False  # a fuzzer's folder also holds logs, notes and weights, which are no inputs


READERS = (
    Reader((".py",), script.read, in_batches=True),
    Reader((".ipynb",), notebook.read, in_batches=True),
    Reader((".md", ".markdown"), report.read_markdown),
    Reader((".eml",), mail.read),
    Reader((".onnx",), onnx_model.read, is_model=True, in_batches=True),
    Reader((".pt2",), exported_program.read, is_model=True, in_batches=True),
    Reader(drivers.PICKLE_SUFFIXES, pickled_model.read, is_model=True),
)
_ANY_OTHER = Reader((), report.read_text)

BATCH_SUFFIXES = tuple(suffix for reader in READERS if reader.in_batches for suffix in reader.suffixes)


def reader_for(path: Path) -> Reader:
    return next((reader for reader in READERS if path.suffix.lower() in reader.suffixes), _ANY_OTHER)
