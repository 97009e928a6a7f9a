"""What running one script comes to. "Not checked" is an answer of its own, and is neither a pass nor a failure."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NoReturn

from reducer.judging.sighting import Sighting
from strategies.core.facts import Facts


class Answer(enum.Enum):
    """A member's name is its id, and its value is only shown."""

    SAME = "same failure"
    OTHER = "fails differently"
    PASSES = "passes"
    INVALID = "not a valid program"
    UNCHECKED = "not checked"


@dataclass(frozen=True)
class Verdict:
    answer: Answer
    reason: str = ""
    sighting: Sighting | None = None  # of another failure
    facts: Facts | None = field(default=None, compare=False)  # of a candidate that is accepted

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict has five answers. Ask for the one that you mean.")

    @property
    def passes(self) -> bool:
        return self.answer is Answer.PASSES

    @property
    def is_same(self) -> bool:
        return self.answer is Answer.SAME

    @property
    def is_unchecked(self) -> bool:
        return self.answer is Answer.UNCHECKED

    @property
    def words(self) -> str:
        return f"{self.answer.value}: {self.reason}" if self.reason else self.answer.value

    def to_json(self) -> dict[str, str]:
        return {"answer": self.answer.name.lower(), "verdict": self.answer.value, "detail": self.reason}
