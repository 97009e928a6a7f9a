"""TVM prints names that Python cannot read: `<lambda>` for what `emit_te` makes of one, or a variable called `in`."""

from __future__ import annotations

import keyword
import re

_FUNCTION = re.compile(r"(?m)^\s*def ([^(\n]+)\(")
_VARIABLE = re.compile(r"(?m)(?:^\s*|\(|, )(\w+)(?=: [RT]\.| = )")


def with_python_names(text: str) -> str:
    """A variable named by digits alone stays, since its uses look like numbers."""
    for name in _unreadable(_FUNCTION.findall(text)):
        places = rf"(?:(?<=def )|(?<=cls\.)|(?<=Module\.)){re.escape(name)}(?=[(,)])"
        text = re.sub(places, _spare(name, text), text)
    for name in _unreadable(_VARIABLE.findall(text)):
        if not name.isdigit():  # a keyword in its own role is followed by a space
            text = re.sub(rf"(?m)(?<![\w.\"]){name}(?=[,)\[\].]|: [RT]\.| [-+*/%=<>]|$)", _spare(name, text), text)
    return text


def _unreadable(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if not name.isidentifier() or keyword.iskeyword(name)]


def _spare(name: str, text: str) -> str:
    new = "_".join(re.findall(r"[^\W_]+", name))
    new = new if new.isidentifier() else f"v{new}"
    while keyword.iskeyword(new) or re.search(rf"\b{new}\b", text):
        new += "_"
    return new
