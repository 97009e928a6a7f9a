"""How far apart two scripts are, in tokens."""

from __future__ import annotations

import difflib
import itertools
import textwrap

from strategies.core.script import Script, source
from strategies.core.size import tokens_of

MOST_FOR_A_TWIN = 16
_WIDTH = 90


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


def changes_one_line(first: str, second: str) -> bool:
    return max(len(_own_lines(first, second)), len(_own_lines(second, first))) <= 1


def in_words(first: str, second: str) -> str:
    """Say how the second script differs from the first, which it does in one line."""
    old, new = _changed_parts(first, second)
    if not old or not new:
        return f"Add the line `{new}`." if new else f"Leave out the line `{old}`."
    return f"Replace `{old}` with `{new}`."


def place(first: str, second: str) -> str:
    """Return the first line that is changed. The second script is as `ast.unparse` writes it."""
    return _changed_parts(source(Script(first).tree), second)[0]


def _changed_parts(first: str, second: str) -> tuple[str, str]:
    """Return the first changed line of each script; of a long one, the part around the change."""
    old, new = (next(iter(_own_lines(*pair)), "") for pair in ((first, second), (second, first)))
    same = len(list(itertools.takewhile(bool, map(str.__eq__, old, new))))
    start = old.rfind(" ", 0, max(same - _WIDTH // 2, 0)) + 1 if max(len(old), len(new)) > _WIDTH else 0
    return _part(old, start), _part(new, start)


def _part(line: str, start: int) -> str:
    shown = textwrap.shorten(line[start:], _WIDTH, placeholder=" ...").replace("`", "'")
    return f"... {shown}" if start else shown


def _own_lines(text: str, other: str) -> list[str]:
    """Return the lines of a text that the other does not have in that place."""
    mine, theirs = ([line.strip() for line in each.splitlines()] for each in (text, other))
    edits = difflib.SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes()
    return [line for tag, start, end, _, _ in edits if tag != "equal" for line in mine[start:end]]
