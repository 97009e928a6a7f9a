"""All that a reduction found, and its form in `result.json`."""

from __future__ import annotations

import dataclasses
import shlex
from dataclasses import dataclass, field
from typing import Any, Literal

from reducer.judging.signature import Signature
from strategies.core.size import Sizes

Status = Literal["running", "reduced", "budget", "interrupted"]
MEASURES = (
    ("model", "model_operators", "operators"),
    ("ir", "ir_functions", "functions"),
    ("ir", "ir_bindings", "bindings and statements"),
    ("config", "config_keys", "keys"),
    ("passes", "disabled_passes", "disabled or required"),
    ("passes", "passes", "listed"),
    ("python", "lines", "lines"),
    ("python", "tokens", "tokens"),
)


@dataclass(frozen=True)
class Control:
    kind: str  # operator, option, disabled pass, pass...
    ingredient: str
    verdict: str  # passes, fails differently, same failure, or not a valid program
    detail: str = ""


@dataclass(frozen=True)
class OtherBuild:
    python: str
    tvm: str
    verdict: str  # same failure, other failure, passes, or cannot run there
    detail: str = ""


@dataclass(frozen=True)
class OtherFailure:
    signature: str
    script: str  # relative to the output folder


@dataclass(frozen=True)
class PassRepro:
    text: str = ""
    reason: str = ""  # why there is none


@dataclass
class Result:
    status: Status
    input: str
    signature: Signature
    repro: str
    before: Sizes
    after: Sizes
    runs: int
    seconds: float
    plain_seconds: float
    forked: bool
    history: list[dict[str, Any]]  # seconds, axis and sizes at each step
    timeout: float | None = None
    verified: bool = False
    script_name: str = "repro.py"
    test: list[str] = field(default_factory=list)  # the command line of --test
    failures: int = 0
    trials: int = 0
    environment: dict[str, str] = field(default_factory=dict)
    target: str = ""
    needs: list[str] = field(default_factory=list)  # files that repro.py cannot do without, copied beside it
    arguments: list[str] = field(default_factory=list)
    pass_repro: PassRepro = field(default_factory=PassRepro)
    ill_formed_after: str = ""
    controls: list[Control] = field(default_factory=list)
    irrelevant: list[str] = field(default_factory=list)
    ingredients: list[str] = field(default_factory=list)  # the operators and options that repro.py uses
    other_builds: list[OtherBuild] = field(default_factory=list)
    other_failures: list[OtherFailure] = field(default_factory=list)

    @property
    def command(self) -> str:
        return shlex.join(["python", "repro.py", *self.arguments])

    def size_rows(self) -> list[tuple[str, str, int, int]]:
        """Axis, what is counted, before and after."""
        return [(axis, label, getattr(self.before, name), getattr(self.after, name)) for axis, name, label in MEASURES]

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "verified": self.verified,
            "input": self.input,
            "signature": self.signature.public_json(),
            "repro": "repro.py",
            "repro_pass": "repro_pass.py" if self.pass_repro.text else None,
            "no_repro_pass_because": self.pass_repro.reason or None,
            "needs": self.needs,
            "arguments": self.arguments,
            "sizes": {"before": dataclasses.asdict(self.before), "after": dataclasses.asdict(self.after)},
            "runs": self.runs,
            "seconds": round(self.seconds, 2),
            "plain_seconds": round(self.plain_seconds, 2),
            "forked": self.forked,
            "reproduces": {"failures": self.failures, "runs": self.trials},
            "environment": self.environment,
            "ill_formed_after": self.ill_formed_after or None,
            "controls": list(map(dataclasses.asdict, self.controls)),
            "irrelevant_options": self.irrelevant,
            "also_on": list(map(dataclasses.asdict, self.other_builds)),
            "other_failures": list(map(dataclasses.asdict, self.other_failures)),
        }
