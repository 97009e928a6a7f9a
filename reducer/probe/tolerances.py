"""All that rounding may do to a result."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .arrays import noise

_LEAST = 1e-3  # approximations of exp, erf and the like stay below this
_TOO_WIDE = 0.1  # a result that is right only within more than this has not been checked


@dataclass(frozen=True)
class Tolerances:
    relative: float = 0.0
    absolute: float = 0.0

    @property
    def is_too_wide(self) -> bool:
        return self.relative > _TOO_WIDE

    def __str__(self) -> str:
        return f"rtol={self.relative:g}, atol={self.absolute:g}"


def for_result(step: float, scale: float, terms: float = 1) -> Tolerances:
    """Return the tolerances for a result whose largest element is `scale`.

    Its sums have up to `terms` terms, and are kept at the machine epsilon `step`.

    Where the terms have one sign their errors can add up, but then the sum is large, so that bound is relative. Where
    they cancel, the errors do too, and grow with the root of their number.
    """
    least = max(_LEAST, noise(step) / 2)
    absolute = max(least * min(scale or 1.0, 1.0), 2 * step * math.sqrt(terms) * scale)
    return Tolerances(round_up(max(least, step * terms / 4)), round_up(absolute))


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
