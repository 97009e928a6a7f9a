"""What a candidate has to show to count as the same failure."""

from __future__ import annotations

import ast
import functools
import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from reducer.judging import messages
from reducer.judging.identity import Identity
from reducer.judging.lessons import Lesson
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.requirements import Candidate, Mentions, Requirement, SameEnding, SameFault, SameOperator, Valid
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.jobs import Watch
from reducer.probe.protocol import DeviceFault
from reducer.running.runner import Setting

Found = TypeVar("Found", bound=Requirement)
_MISS = 0.02  # the chance, at most, that a flaky but interesting candidate is never seen to fail
_MOST_REPEATS = 40
_LATE_STAGES = ("import", "build", "export", "load", "run")  # no removal of an ingredient takes one of these away
_ANY = Sighting(Identity("test", ""))
_SAVED_AS_THEY_ARE = ("rate", "stall", "margin", "has_facts", "tvm_backtrace", "is_loose", "trusts_primitives")


@dataclass(frozen=True)
class Criterion:
    """The failure, the requirements beside it, and how a candidate is run to see them.

    It never changes: a stage that learns more makes a new one, and verdicts are cached under its `key`.
    """

    signature: Sighting
    requirements: tuple[Requirement, ...] = ()
    setting: Setting = field(default_factory=Setting)
    rate: float = 1.0  # how often the failure shows
    stall: float | None = None  # a hang is taken on trust after this long without progress
    margin: float = 1.5  # a hang has to outlast the limit by this factor, or it would end on a faster machine
    has_facts: bool = True  # False where looking at the module changes the failure
    tvm_backtrace: bool = False
    is_loose: bool = False  # see Watch, as for the next
    trusts_primitives: bool = False
    build: str = ""  # changes whenever the compiler under test does
    relation: Relation = Relation.CANDIDATE  # of the runs that it judges, to the run that gave the signature

    def requiring(self, *added: Requirement) -> Criterion:
        """Return a criterion with these too. Lessons add up, and any other takes the place of its own kind."""
        replaced = {type(each) for each in added if not isinstance(each, Lesson)}
        kept = (each for each in self.requirements if type(each) not in replaced)
        return replace(self, requirements=tuple(sorted({*kept, *added}, key=repr)))

    def without(self, *kinds: type[Requirement]) -> Criterion:
        return replace(self, requirements=tuple(each for each in self.requirements if not isinstance(each, kinds)))

    def all(self, kind: type[Found]) -> list[Found]:
        return [each for each in self.requirements if isinstance(each, kind)]

    def after(self, later: Criterion) -> Criterion:
        """Return this criterion with all that was learned under a later one."""
        learned = replace(self, rate=min(self.rate, later.rate), stall=later.stall, margin=later.margin)
        return learned.requiring(*later.all(Lesson))

    @property
    def pinned(self) -> str:
        """The operator that a wrong result has to come from, where that is known."""
        return next((each.operator for each in self.all(SameOperator)), "")

    @property
    def lacks_a_pin(self) -> bool:
        """Whether the operator of a wrong result has yet to be looked for."""
        return bool(self.signature.comparison) and not self.signature.is_unjudged and not self.all(SameOperator)

    @functools.cached_property
    def key(self) -> str:
        """The same from one run of the reducer to the next. A lesson only rejects more, so it keeps the key."""
        demands = replace(self.without(Lesson), signature=_ANY, rate=float(self.rate >= 1))
        return hashlib.sha256(repr((self.signature.key, demands)).encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        return {
            "signature": self.signature.to_json(),
            "requirements": [each.to_json() for each in self.requirements],
            "has_files": self.setting.beside != (),
            **{name: getattr(self, name) for name in _SAVED_AS_THEY_ARE},
        }

    def restored(self, saved: Mapping[str, Any]) -> Criterion:
        """Return the saved criterion. The build, and how its runs are started, are those that this one has now."""
        found = replace(self, **{name: saved[name] for name in _SAVED_AS_THEY_ARE if name in saved})
        if "signature" in saved and (signature := Sighting.from_json(saved["signature"])).key != self.signature.key:
            found = replace(found, signature=signature)
        if not saved.get("has_files", True):
            found = replace(found, setting=replace(self.setting, beside=()))
        return found.requiring(*map(Requirement.from_json, saved["requirements"]))

    @property
    def repeats(self) -> int:
        if self.rate >= 1:
            return 1
        cautious = max(self.rate / 2, 0.01)  # the rate comes from a few dozen runs
        return min(_MOST_REPEATS, math.ceil(math.log(_MISS) / math.log(1 - cautious)))

    @property
    def executes(self) -> bool:
        """The failure needs compiled code to run, so the contents of tensors matter."""
        return self.signature.kind == "mismatch" or self.signature.stage == "run" or self.signature.is_unjudged

    @property
    def watch(self) -> Watch:
        """What the hooks must do for `failure` to decide."""
        signature = self.signature
        is_audited = signature.audited and signature.name not in ("well-formed", "same structure")
        return Watch(
            facts=self.has_facts,
            valid_only=bool(self.all(Valid)),
            with_data=self.executes,
            run_hazards=self.has_facts and signature.stage == "run",
            audit=is_audited or signature.identity.nature == "dtypes",  # which is delivered with a plain assertion
            reference=signature.reference,
            blame=bool(self.pinned) and not self.setting.is_alone,
            validate=next((each.name for each in self.all(SameFault)), ""),
            is_loose=self.is_loose,
            trusts_primitives=self.trusts_primitives,
            seed=signature.is_unjudged,
            tvm_backtrace=self.tvm_backtrace,
        )

    def alone(self) -> Criterion:
        """For a flattened script, which needs no file, and has our assertion in the place of the script's check."""
        alone = replace(self, setting=replace(self.setting, beside=(), arguments=()))
        if self.signature.kind in ("mismatch", "structure"):
            alone = alone.without(Mentions)  # it may have matched the words of the check that ours replaces
        if self.signature.is_unjudged:
            return alone
        return replace(alone, signature=self.signature.asserted()).without(SameEnding)

    def allows(self, candidate: Candidate) -> bool:
        """Return whether the candidate is worth a run."""
        script = candidate.script
        if not all(line in script.text for line in self.setting.prelude.splitlines()[1:]):
            return False  # the server has run these lines, so it cannot tell what dropping one does
        if self.signature.frozen:
            statements = {ast.unparse(node) for node in ast.walk(ast.parse(script.text)) if isinstance(node, ast.stmt)}
            if not statements.issuperset(self.signature.frozen):
                return False
        return all(each.allows(candidate) for each in self.requirements)

    def failure(self, outcome: Outcome) -> Sighting | None:
        """The outcome's instance of the failure that is being reduced.

        One output may differ from two references, of which only the signature's has earned trust.
        """
        may_be_expected = self.all(Mentions) or self.relation is Relation.OTHER_BUILD
        found = (*outcome.failures, *outcome.foreseen) if may_be_expected else outcome.failures
        instances = [each for each in found if not self.objection(each, outcome)]
        trusted = [each for each in instances if each.reference == self.signature.reference]
        return next(iter(trusted or instances), None)

    def shows_symptom(self, outcome: Outcome) -> bool:
        """Return whether a run has the input's failure, whatever else is required of a candidate."""
        return any(is_same_failure(self.signature, each, self.relation) for each in outcome.failures)

    def verdict(self, outcome: Outcome) -> Verdict:
        if self.failure(outcome):
            return Verdict(Answer.SAME)
        if outcome.refused:
            return Verdict(Answer.UNCHECKED, "it starts a program with other arguments than the input, and was not run")
        if outcome.lacked_device_memory:
            return Verdict(Answer.UNCHECKED, "the GPU, which all runs share, ran out of memory")
        if outcome.invalid and self.all(Valid):
            return Verdict(Answer.INVALID, outcome.invalid)
        if outcome.timed_out:
            return Verdict(Answer.UNCHECKED, "it did not finish in the time that it was given")
        if outcome.failures and self._is_mistake(outcome.failures[0]):
            return Verdict(Answer.INVALID, outcome.summary)
        if outcome.failures:
            return Verdict(Answer.OTHER, self.objection(outcome.failures[0], outcome), outcome.failures[0])
        if outcome.in_hook:
            return Verdict(Answer.UNCHECKED, "our own check of it crashed")
        if outcome.code:
            return Verdict(Answer.OTHER, outcome.summary)
        if faults := outcome.all(DeviceFault):
            return Verdict(Answer.OTHER, faults[0].why)
        stage = "run" if self.signature.reference else self.signature.stage
        is_needed = stage in _LATE_STAGES and not self.signature.running_pass  # a list of passes may replace a build
        if is_needed and all(step.kind != stage for step in outcome.record.steps.values()):
            return Verdict(Answer.INVALID, "it does not get as far as the step that failed")
        if not self.signature.fatal and (hidden := outcome.hidden_errors):
            return Verdict(Answer.OTHER, f"it catches an error and does not print it: {hidden[0].shown[:200]}")
        if self.signature.comparison and outcome.unchecked:
            return Verdict(Answer.UNCHECKED, outcome.unchecked[0].why)
        return Verdict(Answer.PASSES)

    def objection(self, failure: Sighting, outcome: Outcome) -> str:
        """Why this failure of a run is not the one; empty where it is."""
        if not is_same_failure(self.signature, failure, self.relation):
            return self._difference(failure)
        if self.signature.fatal and not failure.fatal and self.relation is Relation.CANDIDATE:
            return "the failure does not end the script"
        objections = (each.objection(failure, outcome) for each in self.requirements)
        return next(filter(None, objections), "")

    def _is_mistake(self, failure: Sighting) -> bool:
        """Return whether an error says only that the script is broken, by an edit or because it is out of date.

        On another build, an error outside every step comes from a name, a syntax or an option that the build lacks.
        """
        if failure.kind != "exception" or failure.frozen:
            return False
        return failure.source != "tvm" or (self.relation is Relation.OTHER_BUILD and not failure.stage)

    def _difference(self, failure: Sighting) -> str:
        ours, theirs = self.signature, failure.identity
        if (failure.kind, failure.name, failure.place) != (ours.kind, ours.name, ours.place):
            return failure.summary
        if failure.comparison or failure.breach or ours.identity.wording.words() != theirs.wording.words():
            return failure.summary
        if theirs.wording.operators:
            return f"the same words, about {', '.join(sorted(theirs.wording.operators))}"
        return f"the same words, from other frames ({', '.join([*theirs.native, *theirs.python][:3])})"


def is_why_it_fails(failure: Sighting, outcome: Outcome, run_again: Callable[[Watch], Outcome]) -> bool:
    """A wrong value that we found is why a script fails only if it fails no more once that value is right."""
    if not (failure.comparison and failure.audited and outcome.code):
        return True
    mended = run_again(Purpose.TRY_RIGHT_VALUES.watch(reference=failure.reference))
    return not mended.code or (bool(mended.failures) and mended.failures[0].frozen != failure.frozen)


def agrees(failure: Sighting, hooked: Outcome, plain: Outcome) -> bool:
    """Whether a run without hooks shows all that can be seen of a hooked run's failure."""
    if failure.kind == "hang":
        return plain.timed_out
    if failure.in_child:
        return plain.timed_out or plain.code == hooked.code or hooked.code < 0
    if plain.timed_out:
        return False
    if failure.kind == "signal":
        return any(each.name == failure.name for each in plain.failures)
    if plain.code != hooked.code:
        return False
    if messages.appears_in(failure.message, hooked.output):
        return messages.appears_in(failure.message, plain.output)
    # TVM hides some messages, and a script may print only a part: then the two runs must at least end alike.
    if failure.fatal and not failure.audited:
        return messages.appears_in("".join(hooked.output.strip().splitlines()[-1:]), plain.output)
    return messages.partly_in(failure.message, plain.output) == messages.partly_in(failure.message, hooked.output)
