"""Find the private values that a failure can do without, by trying a neutral stand-in for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from reducer.privacy.vocabulary import MASK, WORD


@dataclass(frozen=True)
class StandIns:
    by_value: dict[str, str]  # only for the values that change
    needed: frozenset[str]  # the private values that are left, as they then are; none where the tries ran out


def find_stand_ins(
    values: Iterable[str], private_words: Callable[[str], list[str]], holds: Callable[[dict[str, str]], bool], most: int
) -> StandIns:
    """Try whole values, and then the words of those that are left, in at most so many calls of `holds`."""
    private = [value for value in dict.fromkeys(values) if private_words(value)]
    gone: list[str] = []
    tries = 0

    def take(parts: Sequence[str]) -> bool:
        nonlocal tries
        tries += 1
        if tries > most or not holds(_replaced(private, [*gone, *parts])):
            return False
        gone.extend(parts)
        return True

    if len(private) > 1 and take(private):
        return StandIns(_replaced(private, gone), frozenset())
    left = [value for value in private if not take([value])]
    for word in dict.fromkeys(word for value in left for word in private_words(value)):
        if word not in private:
            take([word])
    by_value = _replaced(private, gone)
    needed = left if tries <= most else []
    return StandIns(by_value, frozenset(by_value.get(value, value) for value in needed))


def _replaced(values: Sequence[str], parts: Sequence[str]) -> dict[str, str]:
    """Each part has a stand-in of its own, since two keys or two names may have to differ."""
    stand_ins = {part: f"{MASK}{number}" if number > 1 else MASK for number, part in enumerate(parts, 1)}
    new = (stand_ins.get(value) or WORD.sub(lambda word: stand_ins.get(word[0], word[0]), value) for value in values)
    return {value: changed for value, changed in zip(values, new) if changed != value}
