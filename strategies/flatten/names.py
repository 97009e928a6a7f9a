"""TVM prints names that Python cannot read: `<lambda>` for what `emit_te` makes of one, or a variable called `in`."""

from __future__ import annotations

import keyword
import re
from dataclasses import dataclass

_FUNCTION = re.compile(r"(?m)^\s*def ([^(\n]+)\(")
_VARIABLE = re.compile(r"(?m)(?:^\s*|\(|, )(\w+)(?=: [RT]\.| = )")
_DECORATED = re.compile(r"(?m)^(?= {0,4}@)")
_NUMERIC = re.compile(r"\d[\d_]*")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|[A-Za-z_][\w.]*(?:\(|=(?!=))?|\d\w*(?:\.\d\w*(?:[-+]\d+)?)?|[][(){},\n]""")
_ONLY_A_NAME = re.compile(r"\[|\.[A-Za-z_]|: [RT]\.| = ")  # what never follows a number
_TAKES_NUMBERS = re.compile(r"[\[{]|Ts?\.|R\.(Tensor|Shape|Prim|shape|const|prim_value)\(")
_LOWERED = re.compile(r"R\.(call_packed|call_pure_packed|call_builtin|vm\.|memory\.|builtin\.)")


def with_python_names(text: str) -> str:
    text = "".join(_without_numeric_names(function) for function in _DECORATED.split(text))
    for name in _unreadable(_FUNCTION.findall(text)):
        places = rf"(?:(?<=def )|(?<=cls\.)|(?<=Module\.)){re.escape(name)}(?=[(,)])"
        text = re.sub(places, _spare(name, text), text)
    for name in _unreadable(_VARIABLE.findall(text)):
        if not _NUMERIC.fullmatch(name):  # a keyword in its own role is followed by a space
            text = re.sub(rf"(?m)(?<![\w.\"]){name}(?=[,)\[\].]|: [RT]\.| [-+*/%=<>]|$)", _spare(name, text), text)
    return text


@dataclass
class _Bracket:
    opener: str
    in_keyword: bool = False
    operands: int = 0  # so far, without strings

    @property
    def takes_numbers(self) -> bool:
        if _LOWERED.match(self.opener) and self.operands:  # one object, and then offsets, ranks and codes
            return True
        return self.in_keyword or _TAKES_NUMBERS.match(self.opener) is not None


def _without_numeric_names(function: str) -> str:
    """The uses of a variable called `1` look like numbers, but a Relax operator's operands are never bare numbers."""
    new = {name: _spare(name, function) for name in _VARIABLE.findall(function) if _NUMERIC.fullmatch(name)}
    is_relax = function.lstrip().startswith("@R.")
    brackets: list[_Bracket] = []

    def renamed(match: re.Match[str]) -> str:
        token = match[0]
        if token in new:
            is_operand = is_relax and not any(bracket.takes_numbers for bracket in brackets)
            is_handle = function.endswith("match_buffer(", 0, match.start())
            token = new[token] if is_operand or is_handle or _ONLY_A_NAME.match(function, match.end()) else token
        if token.endswith(("(", "[", "{")):
            brackets.append(_Bracket(token))
        elif brackets and token in ")]}":
            brackets.pop()
        elif brackets and token.endswith("="):
            brackets[-1].in_keyword = True
        elif brackets and token != "," and not token.startswith('"'):
            brackets[-1].operands += 1
        return token

    return _TOKEN.sub(renamed, function) if new else function


def _unreadable(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if not name.isidentifier() or keyword.iskeyword(name)]


def _spare(name: str, text: str) -> str:
    new = "_".join(re.findall(r"[^\W_]+", name))
    new = new if new.isidentifier() else f"v{new}"
    while keyword.iskeyword(new) or re.search(rf"\b{new}\b", text):
        new += "_"
    return new
