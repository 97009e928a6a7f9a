"""A Python file, which may have been pasted from a page, a session or a notebook's cell."""

from __future__ import annotations

from reducer.errors import BadInputError
from reducer.inputs import blocks, text
from reducer.inputs.request import InputScript, Request


def read(request: Request) -> InputScript:
    content = text.load(request.path)
    if not content.strip():
        raise BadInputError(f"{request.path}: the file is empty.")
    was_copied_with_its_fence = content.lstrip().startswith(("```", "~~~"))
    if was_copied_with_its_fence and (code := blocks.script_in(request.path, content)):
        return InputScript(code)
    return InputScript(text.as_python(request.path, content))
