"""A Jupyter notebook: its code cells, in the order in which they stand."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import Any

from loguru import logger

from reducer.errors import BadInputError
from reducer.inputs import magics, text
from reducer.inputs.request import InputScript, Request

_MALFORMED = (ValueError, AssertionError, AttributeError, KeyError, TypeError, RecursionError)


def read(request: Request) -> InputScript:
    path = request.path
    pieces = []
    for number, cell in _code_cells(path):
        if magic := magics.foreign(cell):
            logger.info(f"{path}: cell {number} is left out, since it is a %%{magic} cell.")
        else:
            pieces.append(text.as_python(f"{path}, cell {number}", magics.as_cell(cell)))
    script = text.joined(pieces)
    if not script.strip():
        raise BadInputError(f"{path}: this notebook has no Python code.")
    if re.search(r"(?m)^\s*display\(", script):  # a builtin only under IPython
        script = text.joined(["display = print", script])
    text.require_small(path, len(script))
    return InputScript(script)


def _code_cells(path: Path) -> list[tuple[int, str]]:
    import nbformat  # takes longer to import than the rest of the reducer

    reads: Any = nbformat.reads
    content = text.decode(path, text.document(path))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cells = reads(content, as_version=4, parse_float=_number).cells
        return [(number, text.tidy(cell.source)) for number, cell in enumerate(cells, 1) if cell.cell_type == "code"]
    except (*_MALFORMED, nbformat.ValidationError) as error:
        reason = (str(error.__cause__ or error) or "its version is no whole number").partition("\n")[0][:200]
        raise BadInputError(f"{path}: not a valid notebook: {reason}") from error


def _number(written: str) -> float:
    """JSON has one kind of number, and some writers give every one a point."""
    return int(float(written)) if float(written).is_integer() else float(written)
