"""All that a reduction found, and its form in `result.json`."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import shlex
from dataclasses import dataclass, field
from typing import Any, Literal

from reducer.degradation import Degradation
from reducer.experiments.bypass import Bypass, outside_tvm
from reducer.experiments.experiment import Evidence, Experiment
from reducer.judging.figures import Figures
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.privacy.masking import Masker
from reducer.probe.protocol import Unchecked
from strategies.core.libraries import member_of
from strategies.core.size import Sizes
from strategies.shared import family

Status = Literal["running", "reduced", "budget", "interrupted"]
Stage = Literal["import", "pass", "schedule", "codegen", "run", "print"]
MEASURES = (
    ("model", "model_operators", "operators"),
    ("ir", "ir_functions", "functions"),
    ("ir", "ir_bindings", "bindings and statements"),
    ("config", "config_keys", "config keys"),
    ("passes", "disabled_passes", "disabled or required passes"),
    ("passes", "passes", "listed passes"),
    ("python", "lines", "lines"),
    ("python", "tokens", "tokens"),
)
_WITH_MESSAGES = (
    "signature",
    "second_failure",
    "degraded",
    "unchecked",
    "controls",
    "irrelevant",
    "trigger",
    "experiments",
)
_ON_ANOTHER_BUILD = {Answer.SAME: "same failure", Answer.OTHER: "other failure", Answer.PASSES: "passes"}


@dataclass(frozen=True)
class OtherBuild:
    python: str
    tvm: str
    verdict: Verdict

    @property
    def words(self) -> str:
        return _ON_ANOTHER_BUILD.get(self.verdict.answer, "cannot run there")

    def to_json(self) -> dict[str, str]:
        return {"python": self.python, "tvm": self.tvm, **self.verdict.to_json(), "verdict": self.words}


@dataclass(frozen=True)
class OtherFailure:
    signature: str
    script: str  # relative to the output folder


@dataclass(frozen=True)
class PassRepro:
    text: str = ""
    reason: str = ""  # why there is none


@dataclass(frozen=True)
class SourcePlace:
    """A place in TVM's source that a run points to."""

    file: str | None  # relative to its repository
    function: str | None
    line: int | None
    why: str
    excerpt: str = ""  # a few numbered lines

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("file", "function", "line", "why")}


@dataclass(frozen=True)
class Cause:
    """Whose bug it is, and which step is guilty. What is not known is None."""

    owner: str | None = None
    kind: Literal["bug", "unsupported", "refused"] = "bug"
    stage: Stage | None = None
    name: str | None = None
    evidence: tuple[Evidence, ...] = ()
    before: str = ""  # the lines of IR that the guilty step changes
    after: str = ""
    upstream: str = ""  # a script that shows the failure without TVM
    places: tuple[SourcePlace, ...] = ()  # the likeliest first
    suspects: tuple[str, ...] = ()  # passes without which the script passes, where none is shown to be the fault
    check: str = ""  # the one that the step breaks

    def to_json(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("owner", "kind", "stage", "name")}
        places = [each.to_json() for each in self.places]
        evidence = [each.sentence for each in self.evidence]
        return {
            **named,
            "check": self.check or None,
            "suspects": list(self.suspects),
            "evidence": evidence,
            "places": places,
        }


@dataclass(frozen=True)
class Place:
    """Where an operator of the result is in the user's own model."""

    operator: str
    place: str
    variable: str  # of the flattened script


@dataclass(frozen=True)
class Trigger:
    variations: tuple[Experiment, ...] = ()
    rules: tuple[Evidence, ...] = ()


@dataclass(frozen=True)
class Passing:
    """A script that passes, and how it differs from one that fails."""

    change: str  # in words
    text: str
    diff: str

    @classmethod
    def from_experiment(cls, row: Experiment, failing: str) -> Passing:
        if not row.verdict.passes:
            raise ValueError(f"This was not seen to pass: {row.change.words}")
        lines = difflib.unified_diff(failing.splitlines(), row.change.text.splitlines(), lineterm="", n=0)
        return cls(row.change.words, row.change.text, "\n".join(list(lines)[2:]))


@dataclass(frozen=True)
class BuildInfo:
    """How the result reaches TVM."""

    importer: str = ""
    target: str = ""


@dataclass(frozen=True)
class Filing:
    """What a list of bugs says of one result. All of it is masked."""

    title: str = ""
    not_ready_because: str = ""  # why `issue.md` cannot be filed as it is
    is_public: bool = False  # `repro.py` holds nothing that the report masks
    since: str = ""  # a sentence on the releases that have the bug
    also_on: tuple[dict[str, str], ...] = ()


@dataclass(frozen=True)
class Result:
    """The reduced script and its measurements. Each finding then fills in one field, from `environment` on."""

    status: Status
    input: str
    signature: Sighting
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
    lacks_proof: bool = False  # so only what TVM does not see was taken out
    second_failure: str = ""  # another one of the input's, in its own words, and so only for the terminal
    is_scrubbed: bool = False  # the script or its arguments are masked here, and were not run in this form
    script_name: str = "repro.py"
    test: list[str] = field(default_factory=list)  # the command line of --test
    failures: int = 0
    trials: int = 0
    needs: list[str] = field(default_factory=list)  # files that repro.py cannot do without, copied beside it
    arguments: list[str] = field(default_factory=list)
    degraded: list[Degradation] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)  # outputs of the input
    strategies: dict[str, Figures] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    build: BuildInfo = field(default_factory=BuildInfo)
    pass_repro: PassRepro = field(default_factory=PassRepro)
    ill_formed_after: str = ""
    controls: list[Experiment] = field(default_factory=list)
    irrelevant: list[Experiment] = field(default_factory=list)
    ingredients: list[str] = field(default_factory=list)  # the operators and options that repro.py uses
    other_builds: list[OtherBuild] = field(default_factory=list)
    other_failures: list[OtherFailure] = field(default_factory=list)
    cause: Cause | None = None
    origin: list[Place] = field(default_factory=list)
    trigger: Trigger = field(default_factory=Trigger)
    twin: Passing | None = None
    step_on: Bypass | None = None
    workaround: Passing | None = None
    filing: Filing = field(default_factory=Filing)
    build_stamp: str = ""  # changes when TVM is rebuilt or edited
    experiments: list[Experiment] = field(default_factory=list)  # all that were run, of which findings hold some

    @functools.cached_property
    def member(self) -> family.Member:
        """The compiler that the script uses."""
        return member_of(self.repro) or family.TVM

    @property
    def command(self) -> str:
        return shlex.join(["python", "repro.py", *self.arguments])

    def with_masked_messages(self, masker: Masker) -> Result:
        """Return a copy for the user's own eyes. It keeps every script, and every name by which a file is found."""
        others = [OtherFailure(masker.masked(each.signature), each.script) for each in self.other_failures]
        masked = masker.masked({name: getattr(self, name) for name in _WITH_MESSAGES})
        return dataclasses.replace(self, other_failures=others, **masked)

    def size_rows(self) -> list[tuple[str, str, int, int]]:
        """Axis, what is counted, before and after."""
        return [(axis, label, getattr(self.before, name), getattr(self.after, name)) for axis, name, label in MEASURES]

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "verified": self.verified,
            "input": self.input,
            "signature": self.signature.public_json(),
            "identity": dataclasses.replace(self.signature, details="").to_json(),
            "repro": "repro.py",
            "repro_pass": "repro_pass.py" if self.pass_repro.text else None,
            "no_repro_pass_because": self.pass_repro.reason or None,
            "title": self.filing.title or None,
            "ready": bool(self.filing.title) and not self.filing.not_ready_because,
            "not_ready_because": self.filing.not_ready_because or None,
            "timeout": self.timeout,
            "build": self.build_stamp,
            "needs": self.needs,
            "arguments": self.arguments,
            "sizes": {"before": dataclasses.asdict(self.before), "after": dataclasses.asdict(self.after)},
            "runs": self.runs,
            "seconds": round(self.seconds, 2),
            "plain_seconds": round(self.plain_seconds, 2),
            "strategies": {name: dataclasses.asdict(each) for name, each in self.strategies.items()},
            "forked": self.forked,
            "reproduces": {"failures": self.failures, "runs": self.trials},
            "environment": self.environment,
            "ill_formed_after": self.ill_formed_after or None,
            "controls": [
                {"kind": row.change.what, "ingredient": row.change.name, **row.verdict.to_json()}
                for row in self.controls
            ],
            "irrelevant_options": [row.change.name for row in self.irrelevant],
            "also_on": [each.to_json() for each in self.other_builds],
            "other_failures": list(map(dataclasses.asdict, self.other_failures)),
            "degraded": list(map(dataclasses.asdict, self.degraded)),
            "unchecked": list(map(dataclasses.asdict, self.unchecked)),
            "cause": self.cause and self.cause.to_json(),
            "origin": [{"operator": each.operator, "place": each.place} for each in self.origin],
            "trigger": [
                {
                    "what": row.change.what,
                    "value": row.change.name,
                    **row.verdict.to_json(),
                    "fails": row.verdict.is_same,
                }
                for row in self.trigger.variations
            ],
            "twin": self.twin and self.twin.change,
            "known": None,  # until it has been compared with earlier results
            "workaround": self.workaround and self.workaround.change,
            "partial_workaround": (self.step_on and self.step_on.shortfall) or None,
            "outside_tvm": outside_tvm(self.step_on.mends) if self.step_on else [],
            "experiments": [row.to_json() for row in self.experiments],
        }
