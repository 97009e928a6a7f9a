"""All that rounding may do to a result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .arrays import is_close, noise

_LEAST = 1e-3  # approximations of exp, erf and the like stay below this
_TOO_WIDE = 0.1  # a result that is right only within more than this has not been checked


@dataclass(frozen=True)
class Tolerances:
    relative: float = 0.0
    absolute: float = 0.0

    @property
    def is_too_wide(self) -> bool:
        return self.relative > _TOO_WIDE

    def hold_between(self, actual: Any, expected: Any) -> bool:
        return is_close(actual, expected, self.relative, self.absolute)

    def __str__(self) -> str:
        return f"rtol={self.relative:g}, atol={self.absolute:g}"


def for_each_element(step: float, scale: float, terms: float = 1) -> Tolerances:
    """Return the bounds that hold whatever the other elements are, of which the largest is `scale`.

    The result's sums have up to `terms` terms, and are kept at the machine epsilon `step`. Where the terms have one
    sign their errors can add up, but then the sum is large, so that bound is relative.
    """
    least = max(_LEAST, noise(step) / 2)
    return Tolerances(round_up(max(least, step * terms / 4)), round_up(least * min(scale or 1.0, 1.0)))


def for_the_largest(step: float, scale: float, terms: float = 1) -> Tolerances:
    """Return the bounds for an element that is what is left of terms as large as `scale`.

    Where the terms cancel, their errors do too, and grow with the root of their number.
    """
    own = for_each_element(step, scale, terms)
    return Tolerances(own.relative, max(own.absolute, round_up(2 * step * math.sqrt(terms) * scale)))


def nudge(step: float, terms: float) -> float:
    """The fraction by which to move an input, so that the result moves further than rounding would move it."""
    return max(noise(step) / 3, 2 * step * math.sqrt(terms))


def round_up(tolerance: float) -> float:
    """To 1, 2 or 5 times a power of ten, as a person would write it."""
    if tolerance <= 0:
        return 0.0
    exponent = math.floor(math.log10(tolerance))
    written = (float(f"{digit}e{exponent}") for digit in (1, 2, 5, 10))
    return next(each for each in written if each >= tolerance * (1 - 1e-9))
