"""Errors meant for the user. Each says what happened and what to do next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class ReduceError(Exception):
    """The reduction cannot be done here: a broken interpreter, a full disk."""

    exit_code = 1


class NothingToReduceError(ReduceError):
    """The input does not fail, or not in the way that was asked for."""

    def __init__(self, message: str = "", unchecked: Sequence[Any] = ()) -> None:
        """Each of `unchecked` has a `what` and a `why`."""
        super().__init__(message)
        self.unchecked = [{"what": each.what, "why": each.why} for each in unchecked]


class BudgetError(NothingToReduceError):
    """--budget ran out before there was any result."""


class BadInputError(ReduceError):
    """An unreadable input, a bad option, or an output folder that cannot be used."""

    exit_code = 2


class ResumeError(BadInputError):
    """The output folder holds work on something else."""


class CancelledError(Exception):
    """Nobody wants this result any more. It never reaches the user."""


class LateError(CancelledError):
    """--budget has run out."""
