"""A change with its verdict, and a sentence with the experiments that it rests on."""

from __future__ import annotations

from dataclasses import dataclass

from reducer.judging.verdict import Verdict
from strategies.changes.change import ScriptChange


@dataclass(frozen=True)
class Experiment:
    kind: str  # its id in the registry
    change: ScriptChange
    verdict: Verdict

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind, "change": self.change.words, **self.verdict.to_json()}


@dataclass(frozen=True)
class Evidence:
    sentence: str
    rows: tuple[Experiment, ...]

    def __post_init__(self) -> None:
        if not self.rows:
            raise ValueError(f"No run supports this: {self.sentence}")
