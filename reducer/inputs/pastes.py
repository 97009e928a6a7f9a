"""Take out what an interactive session adds to Python: prompts, output, magics and shell lines.

Every function keeps the number of lines, so that a later error names the right one.
"""

from __future__ import annotations

import ast
import re

PROMPT = re.compile(r"[ \t]*(>>>|In \[\d*\]:)([ \xa0]|$)")
_CONTINUATION = re.compile(r"[ \t]*\.\.\.:?([ \xa0]|$)")
_BANNER = re.compile(r'\s*($|Python \d|Type ["\']|IPython \d|\[(GCC|Clang)|.*[$%] i?python[\d.]*\s*$)')
_MAGIC = re.compile(r"(?P<indent>\s*)(?:[\w, ]+=\s*)?(?:%(?P<name>%?\w+)|!(?!=))\s*(?P<rest>.*)")
_HELP = re.compile(r"\s*(\?\??[\w.]+|[\w.]+\?\??)\s*")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_RUN_THEIR_CODE = ("time", "timeit", "prun", "capture")
_MAGIC_OPTIONS = re.compile(r"^(-[nrpls] ?\w+\s+|-\w\s+)*")
_SETTING = re.compile(r"(\w+)(?:\s*=\s*|\s+)(.*)")


def is_session(text: str) -> bool:
    """Whether the text opens with a prompt. One further down may be only an example in a docstring."""
    first = next((line for line in text.split("\n") if not _BANNER.match(line)), "")
    return bool(PROMPT.match(first))


def without_prompts(text: str) -> str:
    """What was typed. What the session printed becomes blank lines."""
    lines = []
    typing = False
    for line in text.split("\n"):
        prompt = PROMPT.match(line) or (_CONTINUATION.match(line) if typing else None)
        typing = prompt is not None
        lines.append(line[prompt.end() :] if prompt else "")
    return "\n".join(lines)


def foreign_magic(cell: str) -> str | None:
    """The magic, such as `bash`, that makes a whole cell something other than Python to run."""
    magic = _CELL_MAGIC.match(cell)
    return magic[1] if magic and magic[1] not in _RUN_THEIR_CODE else None


def without_magics(text: str) -> str:
    """Only a line that Python rejects is rewritten: inside a string or brackets, `%` and `!` mean what they say."""
    lines = text.split("\n")
    while True:
        try:
            ast.parse("\n".join(lines))
            return "\n".join(lines)
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            replacement = _in_place_of(lines[index])
            if replacement is None or (replacement.strip() in ("", "pass") and _is_needed(lines, index)):
                raise
            last = index
            while lines[last].endswith("\\") and last + 1 < len(lines):
                last += 1
            lines[index : last + 1] = [replacement] + [""] * (last - index)


def _is_needed(lines: list[str], index: int) -> bool:
    """Whether a line assigns a name that later ones use. Dropping it would turn a typo into another failure."""
    assigned = re.match(r"\s*(\w+)\s*=", lines[index])
    return bool(assigned and re.search(rf"\b{assigned[1]}\b", "\n".join(lines[index + 1 :])))


def _in_place_of(line: str) -> str | None:
    """The Python that does what a magic does to the script. None for any other line."""
    if _HELP.fullmatch(line):
        return ""
    magic = _MAGIC.fullmatch(line)
    if magic is None:
        return None
    indent, name, rest = magic["indent"], magic["name"], magic["rest"].strip()
    if name in ("env", "set_env") and (setting := _SETTING.fullmatch(rest)):
        return f"{indent}import os; os.environ[{setting[1]!r}] = {setting[2]!r}"
    if name in _RUN_THEIR_CODE and rest:
        return line[: magic.start("name") - 1] + _MAGIC_OPTIONS.sub("", rest)
    return f"{indent}pass" if indent else ""
