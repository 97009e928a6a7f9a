"""What a candidate has to show to count as the same failure."""

from __future__ import annotations

import ast
import functools
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from reducer.judging import messages
from reducer.judging.identity import Identity
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Answer, Verdict
from reducer.probe.devices import FAULTED
from reducer.probe.protocol import FOR_SOME_INPUTS, UNFIT_BLOCK, Watch
from reducer.running.runner import Setting
from strategies.core.syntax import callee

_MISS = 0.02  # the chance, at most, that a flaky but interesting candidate is never seen to fail
_MOST_REPEATS = 40
_LATE_STAGES = ("import", "build", "export", "load", "run")  # no removal of an ingredient takes one of these away
_BADLY = "an exit code other than 0"
_ANY = Sighting(Identity("test", ""))


@dataclass(frozen=True)
class Criterion:
    """Never changes: a stage that learns more makes a new one, and verdicts are cached under its `key`."""

    signature: Sighting
    pattern: str | None = None  # the user's --signature
    setting: Setting = field(default_factory=Setting)
    must_be_valid: bool = False  # the input's model or module is, so a candidate's has to be
    hazards: frozenset[str] = frozenset()  # those of the input; a candidate may have no others
    pinned: str = ""  # the operator that a wrong result comes from
    pinned_steps: tuple[str, ...] = ()  # and the passes and primitives that it needed, before any edit to the IR
    rate: float = 1.0  # how often the failure shows
    stall: float | None = None  # a hang is taken on trust after this long without progress
    has_facts: bool = True  # False where looking at the module changes the failure
    tvm_backtrace: bool = False
    endings: frozenset[str] | None = None  # how the input ends besides, as `endings_of` gives it. None: any way will do
    is_loose: bool = False  # see Watch, as for the next
    trusts_primitives: bool = False
    build: str = ""  # changes whenever the compiler under test does

    @functools.cached_property
    def key(self) -> str:
        """The same from one run of the reducer to the next. Of a measured rate, only whether it is below 1 is."""
        signature = self.signature
        failure = (signature.identity.key, signature.fatal, signature.frozen, signature.reference)
        demands = replace(self, signature=_ANY, hazards=frozenset(), endings=None, rate=float(self.rate >= 1))
        return hashlib.sha256(
            repr((failure, demands, sorted(self.hazards), sorted(self.endings or ()))).encode()
        ).hexdigest()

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
        return Watch(
            facts=self.has_facts,
            valid_only=self.must_be_valid,
            with_data=self.executes,
            run_hazards=self.has_facts and signature.stage == "run",
            audit=signature.audited and signature.name not in ("well-formed", "same structure"),
            reference=signature.reference,
            blame=bool(self.pinned) and not self.setting.is_alone,
            is_loose=self.is_loose,
            trusts_primitives=self.trusts_primitives,
            seed=signature.is_unjudged,
            tvm_backtrace=self.tvm_backtrace,
        )

    def alone(self) -> Criterion:
        """For a flattened script, which needs no file, and has our assertion in the place of the script's check."""
        setting = replace(self.setting, beside=(), arguments=())
        if self.signature.is_unjudged:
            return replace(self, setting=setting)
        return replace(self, setting=setting, signature=self.signature.asserted(), endings=None)

    def admits(self, text: str) -> bool:
        """What can be told without a run."""
        if not all(line in text for line in self.setting.prelude.splitlines()[1:]):
            return False  # the server has run these lines, so it cannot tell what dropping one does
        if not self.signature.frozen and not self.pinned_steps:
            return True
        nodes = list(ast.walk(ast.parse(text)))
        if not set(map(callee, nodes)).issuperset(self.pinned_steps):
            return False
        if not self.signature.frozen:
            return True
        return {ast.unparse(node) for node in nodes if isinstance(node, ast.stmt)}.issuperset(self.signature.frozen)

    def failure(self, outcome: Outcome) -> Sighting | None:
        """The outcome's instance of the failure that is being reduced.

        One output may differ from two references, of which only the signature's has earned trust.
        """
        found = (*outcome.failures, *outcome.foreseen) if self.pattern else outcome.failures
        instances = [each for each in found if not self.objection(each, outcome)]
        trusted = [each for each in instances if each.reference == self.signature.reference]
        return next(iter(trusted or instances), None)

    def verdict(self, outcome: Outcome) -> Verdict:
        if self.failure(outcome):
            return Verdict(Answer.SAME)
        if outcome.refused:
            return Verdict(Answer.UNCHECKED, "it starts a program with other arguments than the input, and was not run")
        if outcome.lacked_device_memory:
            return Verdict(Answer.UNCHECKED, "the GPU, which all runs share, ran out of memory")
        if outcome.invalid and self.must_be_valid:
            return Verdict(Answer.INVALID, outcome.invalid)
        if outcome.timed_out:
            return Verdict(Answer.UNCHECKED, "it did not finish in the time that it was given")
        if outcome.failures and _is_mistake(outcome.failures[0]):
            return Verdict(Answer.INVALID, outcome.summary)
        if outcome.failures:
            return Verdict(Answer.OTHER, self.objection(outcome.failures[0], outcome), outcome.failures[0])
        if outcome.in_hook:
            return Verdict(Answer.UNCHECKED, "our own check of it crashed")
        if outcome.code:
            return Verdict(Answer.OTHER, outcome.summary)
        if faults := [each.why for each in outcome.unchecked if each.why.startswith(FAULTED)]:
            return Verdict(Answer.OTHER, faults[0])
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
        if self.must_be_valid and outcome.invalid:
            return f"it is not valid: {outcome.invalid}"
        if not self.signature.identity.matches(failure.identity):
            return self._difference(failure)
        if self.signature.fatal and not failure.fatal:
            return "the failure does not end the script"
        if self.endings is not None and not failure.fatal:
            if added := endings_of(outcome, failure) - self.endings - {_BADLY}:
                return f"it then fails with {min(added)}, as the input does not"
            if _BADLY in self.endings and not outcome.code:
                return "it exits with 0, as the input does not"
        if self.pattern and not failure.audited and not self._is_restated and not failure.contains(self.pattern):
            return "--signature is not in it"
        harmless = {f"{name}{FOR_SOME_INPUTS}" for name in self.hazards}
        if not failure.comparison:
            harmless.add(UNFIT_BLOCK)
        if added := outcome.hazards(failure) - self.hazards - harmless:
            return f"it has {' and '.join(sorted(added))}"
        if self.pinned and failure.comparison:
            blamed = failure.comparison.culprit
            is_pinned = blamed == self.pinned if blamed else self.pinned in outcome.operators
            if not is_pinned:
                return f"the wrong result is not that of {self.pinned}"
        return ""

    @property
    def _is_restated(self) -> bool:
        """The words that --signature matched may have been those of a check that our own has replaced."""
        return self.setting.is_alone and self.signature.kind in ("mismatch", "structure")

    def _difference(self, failure: Sighting) -> str:
        ours, theirs = self.signature, failure.identity
        if (failure.kind, failure.name, failure.place) != (ours.kind, ours.name, ours.place):
            return failure.summary
        if failure.comparison or failure.breach or ours.identity.wording.words() != theirs.wording.words():
            return failure.summary
        if theirs.wording.operators:
            return f"the same words, about {', '.join(sorted(theirs.wording.operators))}"
        return f"the same words, from other frames ({', '.join([*theirs.native, *theirs.python][:3])})"


def endings_of(outcome: Outcome, failure: Sighting) -> frozenset[str]:
    """What ends a script that goes on after its failure. A script that a new error ends fails after any fix too."""
    errors = {each.name for each in outcome.failures if each.fatal and each is not failure} - {"SystemExit"}
    return frozenset({*errors, _BADLY} if outcome.code else errors)


def _is_mistake(failure: Sighting) -> bool:
    """An error that comes from neither TVM nor a check says only that an edit has broken the script."""
    return failure.kind == "exception" and failure.source != "tvm" and not failure.frozen


def is_why_it_fails(failure: Sighting, outcome: Outcome, run_again: Callable[[Watch], Outcome]) -> bool:
    """A wrong value that we found is why a script fails only if it fails no more once that value is right."""
    if not (failure.comparison and failure.audited and outcome.code):
        return True
    mended = run_again(Watch(facts=False, mend=True, reference=failure.reference))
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
