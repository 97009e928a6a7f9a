"""How far apart two scripts are, in tokens."""

from __future__ import annotations

import difflib

from strategies.core.size import tokens_of

MOST_FOR_A_TWIN = 16


def _differences(first: str, second: str) -> list[tuple[list[str], list[str]]]:
    old, new = tokens_of(first), tokens_of(second)
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(old[i:j], new[m:n]) for tag, i, j, m, n in edits if tag != "equal"]


def between(first: str, second: str) -> int:
    return sum(max(len(old), len(new)) for old, new in _differences(first, second))


def is_near(first: str, second: str) -> bool:
    if abs(len(tokens_of(first)) - len(tokens_of(second))) > MOST_FOR_A_TWIN:
        return False
    return 0 < between(first, second) <= MOST_FOR_A_TWIN


def in_words(first: str, second: str) -> str:
    said = []
    for old, new in _differences(first, second):
        was, now = _joined(old), _joined(new)
        said.append(f"write `{now}` for `{was}`" if old and new else f"add `{now}`" if new else f"leave out `{was}`")
    if len(said) > 1:  # scattered tokens make no words
        return f"Write `{_changed_lines(second, first)}` for `{_changed_lines(first, second)}`."
    return f"{said[0][:1].upper()}{said[0][1:]}."


def _changed_lines(text: str, other: str) -> str:
    lines = (line.strip() for line in text.splitlines() if line not in other.splitlines())
    return "; ".join(lines).replace("`", "'")


def _joined(tokens: list[str]) -> str:
    text = ""
    for token in tokens:
        is_apart = text.endswith(",") or (text[-1:].isalnum() and token[0].isalnum())
        text += f" {token}" if is_apart else token
    return text.replace("`", "'").strip(", ") or ","
