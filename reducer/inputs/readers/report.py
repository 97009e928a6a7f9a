"""A bug report in Markdown or plain text, or a script whose name does not say that it is one."""

from __future__ import annotations

import re
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs import blocks, prose, text
from reducer.inputs.request import InputScript, Request

_FENCE = re.compile(r"(?m)^[> \t]*(```|~~~)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # left by a copy from a terminal


def read_markdown(request: Request) -> InputScript:
    return InputScript(script_in(request.path, text.load(request.path)))


def read_text(request: Request) -> InputScript:
    content = text.load(request.path)
    if not content.strip():
        raise BadInputError(f"{request.path}: the file is empty.")
    try:
        return InputScript(text.as_python(request.path, content))
    except BadInputError:
        is_broken_script = content.startswith(("#!", '"""')) and not _FENCE.search(content)
        if is_broken_script:
            raise
    return InputScript(script_in(request.path, content))


def script_in(path: Path, report: str) -> str:
    report = _COLOUR.sub("", report)
    if fenced := blocks.script_in(path, report):
        return fenced
    if unfenced := prose.script_in(report):
        return text.as_python(path, unfenced).lstrip("\n")
    raise BadInputError(
        f"{path}: found no script: it is not valid Python, and has no fenced Python block and no line that begins "
        "with an import. Save the script as a .py file."
    )
