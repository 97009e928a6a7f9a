"""Inputs and expected outputs that the user saved: `test_data_set_N`, a .npz file, or a pickle."""

from __future__ import annotations

import ast
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from loguru import logger

from reducer.errors import BadInputError
from reducer.inputs import drivers
from reducer.inputs.models import outline
from reducer.inputs.models.outline import ModelOutline, ValueInfo
from reducer.inputs.request import Request

_NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_MOST_HEADER = 1 << 16


@dataclass(frozen=True)
class DataSet:
    """One folder. The files are in the order of the model's inputs and outputs; `outputs` may be empty."""

    folder: Path
    inputs: list[Path]
    outputs: list[Path]


def named_file(request: Request) -> Path | None:
    """The file of --inputs, or else NNSmith's oracle where it may be read."""
    if request.inputs is None:
        oracle = request.path.with_name("oracle.pkl")
        if request.path.stem != "model" or not oracle.is_file():
            return None
        if not request.trust_pickle:
            logger.info(f"{oracle} is a pickle, so its inputs are not used. If you trust it, pass --trust-pickle.")
            return None
        return oracle
    if is_pickle(request.inputs):
        drivers.require_trust(request.inputs, request.trust_pickle)
    elif request.inputs.suffix.lower() != ".npz":
        raise BadInputError(f"--inputs {request.inputs}: give a .npz file, as np.savez writes, or a .pkl file.")
    return request.inputs


def is_pickle(file: Path) -> bool:
    return file.suffix.lower() in (".pkl", ".pickle")


def unpickling(file: Path, model: Path) -> str:
    """Statements that make the dictionaries `feeds` and `expected`, from an oracle or from plain arrays."""
    return f"""\
with open({drivers.location(file, model)}, "rb") as file:
    feeds, expected = pickle.load(file), {{}}
if not isinstance(feeds, dict):
    feeds = dict(enumerate(feeds if isinstance(feeds, (list, tuple)) else [feeds]))
elif isinstance(feeds.get("input"), dict):
    feeds, expected = feeds["input"], feeds.get("output") or {{}}"""


def data_sets(path: Path, model: ModelOutline) -> list[DataSet]:
    folders = _numbered(path.parent, r"test_data_set_(\d+)")
    if not folders:
        return []
    if path.stem != "model" and len(list(path.parent.glob("*.onnx"))) > 1:
        logger.info(f"{folders[0]} is not used, since it may belong to another model in that folder.")
        return []
    found = []
    for folder in folders:
        inputs = _in_order(folder, "input", model.inputs)
        outputs = _in_order(folder, "output", model.outputs) if _numbered(folder, r"output_(\d+)\.pb") else []
        for wanted, file in zip(model.inputs, inputs):
            if wanted.kind == "tensor":
                _require_fit(file, wanted, outline.of_tensor(file))
        found.append(DataSet(folder, inputs, outputs))
    return found


def _numbered(folder: Path, pattern: str) -> list[Path]:
    numbers = {entry: int(found[1]) for entry in folder.iterdir() if (found := re.fullmatch(pattern, entry.name))}
    return sorted(numbers, key=numbers.__getitem__)


def _in_order(folder: Path, role: str, wanted: list[ValueInfo]) -> list[Path]:
    files = _numbered(folder, rf"{role}_(\d+)\.pb")
    if all(value.kind == "tensor" for value in wanted):
        by_name = {outline.of_tensor(file).name: file for file in files}
        if all(value.name in by_name for value in wanted):
            return [by_name[value.name] for value in wanted]
    if len(files) != len(wanted):
        raise BadInputError(f"{folder} has {len(files)} {role}_N.pb files, but the model has {len(wanted)} {role}s.")
    return files


def keys_for(file: Path, wanted: list[ValueInfo]) -> list[str]:
    """The array of a .npz file for each input: by name, or by position where it was saved without names."""
    arrays = {array.name: array for array in arrays_in(file)}
    keys = [value.name for value in wanted]
    if set(arrays) == {f"arr_{index}" for index in range(len(wanted))}:
        keys = [f"arr_{index}" for index in range(len(wanted))]
    for key, value in zip(keys, wanted):
        if key not in arrays:
            raise BadInputError(f"{file} has no array for the input {key}. It has: {', '.join(arrays) or 'none'}.")
        _require_fit(file, value, arrays[key])
    return keys


def arrays_in(file: Path) -> list[ValueInfo]:
    """Read from the header of each array, since the reducer's own process has no NumPy."""
    try:
        with zipfile.ZipFile(file) as archive:
            arrays = []
            for name in archive.namelist():
                with archive.open(name) as member:
                    header = member.read(_MOST_HEADER).partition(b"\x93NUMPY")[2]
                fields = ast.literal_eval(header[header.index(b"{'") :].partition(b"\n")[0].decode())
                arrays.append(
                    ValueInfo(name.removesuffix(".npy"), _dtype(str(fields["descr"])), tuple(fields["shape"]))
                )
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, SyntaxError, KeyError) as error:
        raise BadInputError(f"{file}: not a valid .npz file. Write it with np.savez(file, name=array).") from error
    if pickled := next((array.name for array in arrays if array.dtype == "|O"), None):
        raise BadInputError(f"{file}: {pickled} holds pickled objects. Save each input as an array of numbers.")
    return arrays


def _dtype(descriptor: str) -> str:
    if descriptor == "|b1":
        return "bool"
    if descriptor[1:] == "V2":  # all that NumPy records of it
        return "bfloat16"
    if descriptor[1] in _NUMPY_KINDS:
        return f"{_NUMPY_KINDS[descriptor[1]]}{8 * int(descriptor[2:])}"
    return descriptor


def _require_fit(file: Path, wanted: ValueInfo, given: ValueInfo) -> None:
    """TVM would reject it at run time, and that would look like a failure of TVM's."""
    if not wanted.accepts(given):
        raise BadInputError(f"{file}: the model's input {wanted.name} is {wanted}, but the saved one is {given}.")
