"""The words of an error message that stay the same while a case shrinks."""

from __future__ import annotations

import fnmatch
import keyword
import re
from collections.abc import Set
from dataclasses import dataclass

from reducer.privacy.vocabulary import MASK

_UNQUOTED_GROUP = re.compile(r"""\([^()'"]*\)|\[[^\[\]'"]*\]|\{[^{}'"]*\}""")  # shapes, indices, printed expressions
_NOISE = re.compile(r"\b0x[0-9a-fA-F]+|(?<!\w)/[\w./-]+|\b[TRI]\.[\w.]+")
_WORD = re.compile(r"""(['"`]?)([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)""")
_LLVM_INSTRUCTION = re.compile(r"\s*%[\w.]+ = (\w+).*")
_PRINTED_IR = re.compile(r"\s*(#|@|def |class |for |with |\^)|\s{4}")
_DTYPE = re.compile(r"(u?int|b?float)\d+")
_PRINTED_FUNCTION = re.compile(r"(?m)^\s*(?:# from|@[A-Z]\w?\.|def )")
_RELAX_OPERATOR = re.compile(r"(?<![\w./])(?:R|relax)\.((?:[a-z]+\.)?[a-z]\w*)\b(?![.:]\w)")
_NOT_OPERATORS = {"const", "shape", "str", "dtype", "prim_value", "tuple", "py", "cc"}
_CONDITION = re.compile(r"(?s)^Check failed:.*?( is false:| : ?|$)")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t]+.*\n)+(?=\S)")
_BOUND_NAME = re.compile(r"(?m)\b(?:def|for|as) (\w+)|^\s*(\w+)\s*[=:,]|[(,]\s*(\w+)\s*:|name=['\"](\w+)")
_WITH_A_MASK = re.compile(rf"(?<![\w./-])[\w./-]*{MASK}[\w./-]*")
# TVM 0.27 prints an operator with all its fields, some of which are tuples of further objects.
_OPERATOR_DUMP = re.compile(
    r"""ir\.Op\((?=span=)(?:"[^"\n]*"|[^()"\n]|\((?:"[^"\n]*"|[^()"\n]|\((?:"[^"\n]*"|[^()"\n])*\))*\))*\)"""
)
# What gcc, clang, nvcc and their linkers say is wrong.
_DIAGNOSTIC = re.compile(
    r"(?m)^(?:\S*/)?([\w.+-]+(?::\d+:\d+|\(\d+\)): (?:fatal |catastrophic )?error\b.*"
    r"|(?:nvcc|ptxas|nvlink)\b.*\b(?:fatal|error) *:.*|.*undefined reference to.*)"
)
_FRAGMENT = 16
_MOST_LINES, _MOST_WORDS = 3, 16  # what follows is mostly printed IR


@dataclass(frozen=True)
class Wording:
    """A message, as far as it tells one failure from another."""

    headline: str = ""
    variables: frozenset[str] = frozenset()  # the words in it that are names of the script's choosing
    operators: frozenset[str] = frozenset()  # those that it names
    mentioned: frozenset[str] = frozenset()  # all its words, of which another run may know some as operators

    @classmethod
    def from_message(
        cls, message: str, variables: Set[str] = frozenset(), vocabulary: Set[str] = frozenset()
    ) -> Wording:
        """`vocabulary` holds the operators of the script's model."""
        mentioned = frozenset(re.findall(r"\w+", _PRINTED_FUNCTION.split(readable(message))[0]))
        chosen = frozenset(re.findall(r"\w+", headline(message))) & variables
        return cls(headline(message), frozenset(chosen), frozenset(operators(message, vocabulary)), mentioned)

    def words(self, beside: Wording | None = None) -> list[str]:
        """Without its own variables, nor those of a message that it is compared with."""
        return words(self.headline, self.variables | (beside or self).variables)

    def matches(self, other: Wording, loosely: bool) -> bool:
        known = self.operators | other.operators
        mine, theirs = (each.operators | (each.mentioned & known) for each in (self, other))
        shrinks_to_some = not loosely and bool(theirs) and theirs < mine
        if mine != theirs and not shrinks_to_some:
            return False
        masked = self.variables | other.variables
        first, second = (words(each.headline, masked, mine, with_dtypes=not loosely) for each in (self, other))
        if MASK not in (*first, *second):
            return first == second
        first, second = (words(each.headline, masked, mine, not loosely, most=None) for each in (self, other))
        return _echoes(first, second) or _echoes(second, first)


def _echoes(masked: list[str], other: list[str]) -> bool:
    """Return whether two messages differ only where the first has a stand-in for a private value."""
    pattern = " ".join(masked[:_MOST_WORDS] + [MASK] * (len(masked) > _MOST_WORDS))
    return fnmatch.fnmatchcase(" ".join(other), re.sub(f" ?{MASK} ?", "*", pattern))


def bound_names(script: str) -> set[str]:
    return {name for groups in _BOUND_NAME.findall(script) for name in groups}


def readable(message: str) -> str:
    """Return a message without what hides its point: quoted frames, an operator's fields, or generated source."""
    text = _OPERATOR_DUMP.sub(_operator_name, _TRACEBACK.sub("", message))
    diagnostics = _DIAGNOSTIC.findall(text)
    return "\n".join(diagnostics) if diagnostics else text


def _operator_name(dump: re.Match[str]) -> str:
    name = re.search(r'name="([^"]*)"', dump[0])
    return name[1] if name else dump[0]


def quoted_functions(message: str) -> list[str]:
    """Those of a traceback within it, innermost first."""
    quoted = _TRACEBACK.search(message)
    return re.findall(r'(?m)^\s+File ".*?",(?: line \d+,)? in (.*)', quoted[0])[::-1] if quoted else []


def headline(message: str) -> str:
    """The lines that say what is wrong, without the IR that TVM prints around them."""
    lines = [line for line in readable(message).splitlines() if line.strip()]
    kept = lines[:1]
    for line in lines[1:_MOST_LINES]:
        continues = kept[-1].rstrip().endswith((":", "!")) or len(kept[-1].split()) < 3
        if not continues or _PRINTED_IR.match(line):
            break
        kept.append(line)
    kept += [line for line in lines[len(kept) :] if line.startswith("Error message:")][:1]
    return "\n".join(kept)


def without_condition(text: str) -> str:
    """Return what a failed check says in words, which may be nothing."""
    return _CONDITION.sub("", text, count=1).strip()


def words(
    message: str,
    variables: Set[str] = frozenset(),
    named: Set[str] = frozenset(),
    with_dtypes: bool = True,
    most: int | None = _MOST_WORDS,
) -> list[str]:
    """Numbers, shapes, addresses and the names of variables are masked, as are the `named` operators."""
    found = []
    for line in headline(message).splitlines():
        line, count = _NOISE.sub(" ", _LLVM_INSTRUCTION.sub(r"\1", _WITH_A_MASK.sub(f" {MASK} ", line))), 1
        while count:
            line, count = _UNQUOTED_GROUP.subn(" ", line)
        kept = [
            word
            for quote, word in _WORD.findall(line)
            if (with_dtypes and _DTYPE.fullmatch(word)) or not (word in variables or _is_generated(word, bool(quote)))
        ]
        found += [word for word in kept if named.isdisjoint(word.split("."))][:most]
    return found


def _is_generated(word: str, quoted: bool) -> bool:
    if len(word) < 3 or word[-1].isdigit() or (keyword.iskeyword(word) and word != "not"):
        return True
    return "_" in word and "." not in word and not quoted


def appears_in(message: str, output: str) -> bool:
    """Whether a run printed this message, give or take its numbers."""
    first = next((line for line in message.splitlines() if line.strip()), "")
    return _without_numbers(first)[:100] in _without_numbers(output)


def partly_in(message: str, output: str) -> bool:
    """Whether a run printed some of this message, as `str(error)[:40]` or `str(error)[-100:]` does."""
    text, printed = _without_numbers(message[:2000] + message[-500:]), _without_numbers(output[-200_000:])
    starts = range(0, max(len(text) - _FRAGMENT, 0) + 1, _FRAGMENT // 2)
    return bool(text) and any(text[start : start + _FRAGMENT] in printed for start in starts)


def operators(message: str, known: Set[str]) -> set[str]:
    """The operators that a message names, wherever in it: Relax's, and those among `known`."""
    text = _PRINTED_FUNCTION.split(readable(message))[0]
    found = {name.rpartition(".")[2] for name in _RELAX_OPERATOR.findall(text)} - _NOT_OPERATORS
    return found | (set(re.findall(r"\w+", text)) & known)


def _without_numbers(text: str) -> str:
    return re.sub(r"0x[0-9a-fA-F]+|\d+|\s+|\\n|(?<!\w)/[\w./-]+|['\"\\]", "", text)
