"""Whether an answer is stable: nudge the inputs, and see how far the reference itself moves."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from . import arrays
from .tolerances import Tolerances

_MARGIN = 2  # a few nudges do not find the furthest move
_WIDE_MARGIN = 20  # for a difference that is small beside the largest element, and so most likely rounding
_JUMP = 10  # tolerances; an element that moves so far is at a step, and may land anywhere
_BY_CHANCE = 0.1  # of many unstable elements, at most this share has not moved in any sample


def nudged(inputs: list[Any], size: float, pairs: int) -> Iterator[list[Any]]:
    """In pairs that move each element in opposite ways, so that one of the two crosses a threshold that is near."""
    for seed in range(pairs):
        for sign in (1, -1):
            yield _moved(inputs, sign * size, sys.modules["numpy"].random.RandomState(seed))


def _moved(inputs: list[Any], size: float, generator: Any) -> list[Any]:
    numpy = sys.modules["numpy"]

    def move(array: Any) -> Any:
        if not arrays.is_floating(array):
            return array.copy()
        pattern = generator.choice((-1, 1), array.shape) * generator.uniform(0.5, 1, array.shape)
        with numpy.errstate(all="ignore"):
            return numpy.asarray(arrays.wide(array) * (1 + size * pattern)).astype(array.dtype)

    return arrays.with_each(inputs, move)


def scaled(inputs: list[Any], size: float) -> Iterator[list[Any]]:
    """All one way, as the errors of a long sum with one sign are."""
    for factor in (1 + size, 1 - size):
        yield arrays.with_each(inputs, lambda each, by=factor: _times(each, by))  # type: ignore[misc]


def _times(array: Any, factor: float) -> Any:
    if not arrays.is_floating(array):
        return array.copy()
    return sys.modules["numpy"].asarray(arrays.wide(array) * factor).astype(array.dtype)


class Difference:
    """The elements in which two arrays of one shape are further apart than some limits allow."""

    def __init__(self, actual: Any, expected: Any, limits: Tolerances) -> None:
        self._actual, self._expected, self.limits = actual, expected, limits
        self._differing = arrays.differing(actual, expected, limits.relative, limits.absolute)
        self.count = int(self._differing.sum())

    def explained_by(self, samples: Iterable[Any], counts_nan: bool = False, margin: float = _MARGIN) -> Any:
        """Return, for each element that differs, whether the reference moves as far in one of the samples.

        A nudge can leave an operator's domain, as for the power of a negative number. So a sample that is not finite
        explains only an element that is not, unless `counts_nan`.
        """
        explained = sys.modules["numpy"].zeros_like(self._differing)
        for sample in (each for each in samples if each.shape == self._expected.shape):
            explained = explained | (self._differing & self._explains(sample, counts_nan, margin))
            if (explained == self._differing).all():
                break
        return explained

    def _explains(self, sample: Any, counts_nan: bool, margin: float) -> Any:
        numpy = sys.modules["numpy"]
        if not arrays.is_floating(self._expected):
            return sample != self._expected
        actual, expected, sample = map(arrays.wide, (self._actual, self._expected, sample))
        with numpy.errstate(all="ignore"):
            allowed, move = self.limits.absolute + self.limits.relative * abs(expected), abs(sample - expected)
            is_far = (move > _JUMP * allowed) | (abs(actual - expected) <= margin * move + allowed)
        finite = [numpy.isfinite(each) for each in (actual, expected, sample)]
        changes_kind = (finite[2] != finite[1]) & (counts_nan | (finite[2] == finite[0]))
        return (is_far & finite[0] & finite[1] & finite[2]) | changes_kind

    def is_accounted_for(self, explained: Any, by_chance: float = _BY_CHANCE) -> bool:
        return bool(explained.any()) and self.count - int(explained.sum()) <= by_chance * self.count

    def is_within_reach_of(self, samples: Iterable[Any]) -> bool:
        """Return whether each element's own uncertainty, as the samples show it, covers its difference."""
        return self.is_accounted_for(self.explained_by(samples, margin=_WIDE_MARGIN), _BY_CHANCE / 10)
