"""Take out what an interactive session adds to Python: prompts and output.

Every function keeps the number of lines, so that a later error names the right one.
"""

from __future__ import annotations

import re

PROMPT = re.compile(r"[ \t]*(>>>|In \[\d*\]:)([ \xa0]|$)")
_CONTINUATION = re.compile(r"[ \t]*\.\.\.:?([ \xa0]|$)")
_BANNER = re.compile(r'\s*($|Python \d|Type ["\']|IPython \d|\[(GCC|Clang)|.*[$%] i?python[\d.]*\s*$)')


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
