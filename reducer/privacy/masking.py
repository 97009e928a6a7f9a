"""Replace private values in text that is for readers. The time that it takes is linear in the text and the values."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import unquote

from reducer.privacy.vocabulary import MASK, WORD

Item = TypeVar("Item")
_FRAGMENT = 8  # characters; an error may cut a value short, or join it to other text
_SHORTEST_PART = 6  # a shorter word would be found within another by chance
_SHORTEST_PASSWORD = 4
_LONGEST_PHRASE = 2000


@dataclass(frozen=True)
class Masker:
    """Hides each word that comes from one of these values, unless it is public or a name in the user's code."""

    is_public: Callable[[str], bool]
    code: Set[str]
    outside: Sequence[str]  # values from outside the script
    own: Sequence[str]  # the script's own strings
    needed: Set[str]  # the words of those among them that the failure needs
    passwords: Sequence[str] = ()  # these are masked even where all their words are public

    def masked(self, item: Item) -> Item:
        """Return a copy in which every string, however deep, is masked."""
        texts: list[str] = []

        def collected(text: str) -> str:
            texts.append(text)
            return text

        with_texts(item, collected)
        phrases, words = self._private_in("\n".join(texts))

        def without_values(text: str) -> str:
            for phrase in phrases:
                text = text.replace(phrase, MASK)
            return WORD.sub(lambda word: MASK if word[0] in words else word[0], text)

        return with_texts(item, without_values) if phrases or words else item

    def _is_private(self, word: str) -> bool:
        return word not in self.code and not self.is_public(word)

    def _private_in(self, text: str) -> tuple[list[str], set[str]]:
        """Return the values of several words that the text holds whole, the longest first, and its private words."""
        holders = _by_part(set(WORD.findall(text)))
        phrases = {each for each in self.passwords if len(each) >= _SHORTEST_PASSWORD and each in text}
        words: set[str] = set()
        for values, shown in ((self.outside, frozenset[str]()), (self.own, self.needed)):
            for value in values:
                for word in set(WORD.findall(value)) - shown:
                    alike = {each for part in _fragments(word.lower()) for each in holders.get(part, ())} - shown
                    if not alike or not self._is_private(word):
                        continue
                    words.update(filter(self._is_private, alike))
                    if value != word and len(value) <= _LONGEST_PHRASE and value in text:
                        phrases.add(value)
        return sorted(phrases, key=len, reverse=True), words


def _fragments(word: str, length: int = _FRAGMENT) -> Iterator[str]:
    """Yield each part of this length, or the word itself where it is shorter."""
    return (word[start : start + length] for start in range(max(len(word) - length, 0) + 1))


def _by_part(words: set[str]) -> dict[str, list[str]]:
    holders = collections.defaultdict(list)
    for word in words:
        plain = unquote(word).lower()
        for length in range(_SHORTEST_PART, _FRAGMENT + 1):
            for part in _fragments(plain, length):
                holders[part].append(word)
    return holders


def with_texts(item: Item, change: Callable[[str], str]) -> Item:
    """Return a copy in which each string, however deep, has been changed. Keys stay as they are."""
    made: Any = item
    if type(item) is str:
        made = change(made)
    elif isinstance(item, list | tuple):
        made = type(item)(with_texts(each, change) for each in item)
    elif isinstance(item, dict):
        made = {key: with_texts(each, change) for key, each in item.items()}
    elif dataclasses.is_dataclass(item) and not isinstance(item, type):
        fields = {each.name: with_texts(getattr(item, each.name), change) for each in dataclasses.fields(item)}
        made = dataclasses.replace(item, **fields)
    result: Item = made
    return result
