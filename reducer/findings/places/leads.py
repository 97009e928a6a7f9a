"""From the guilty step, or else from how the repro fails, to the places that a maintainer should read first.

The step that made what is rejected comes before the one that rejects it. Nothing is named that no run points to.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from reducer.experiments import traces
from reducer.findings.places.pointing import Pointer
from reducer.findings.subject import Subject
from reducer.judging.identity import is_verifier
from reducer.probe.protocol import TENSOR_EXPRESSIONS, UNKNOWN_TYPE, Kernels, Mistyped, Work
from reducer.result import Cause, SourcePlace
from strategies.changes.change import Aspect
from strategies.shared import record

_MOST, _MOST_OPERATORS, _MOST_PASSES = 5, 3, 2
_MOVES_NOTHING = ("Constant", "getitem")
# These only reject what their caller has made: inline helpers, constructors, type inference, verifiers, the runtime.
_REJECTS = re.compile(r"\.h$|/(ir|op|runtime)/|verif|well_formed|codegen_vm|make_packed_api")
_NEEDED = "The repro has been cut down to the operators that the failure needs."
_OF_LLVM = re.compile(r"LLVM module verification failed")

Places = Iterator[SourcePlace]


def find(subject: Subject, cause: Cause) -> tuple[SourcePlace, ...]:
    traced = traces.traces_of(subject.table)
    outcome = (
        traced.failing.outcome if traced else subject.inspected or subject.judge.latest_outcome(subject.script.text)
    )
    failure = outcome and subject.judge.failure(outcome)
    if not outcome or not failure:
        return ()
    distinct: dict[object, SourcePlace] = {}
    for place in _Leads(subject, cause, Pointer(outcome, failure, traced)).all():
        if place.function or all(each.file != place.file for each in distinct.values()):
            distinct.setdefault((place.file, place.function), place)
    return tuple(distinct.values())[:_MOST]


class _Leads:
    def __init__(self, subject: Subject, cause: Cause, pointer: Pointer) -> None:
        self._subject, self._cause, self._to = subject, cause, pointer
        self._failure, self._outcome = pointer.failure, pointer.outcome
        self._trace = pointer.traces.failing if pointer.traces else None
        latest = max(self._outcome.record.steps, default=None)
        self._steps = self._outcome.record.chain(latest if self._failure.is_unjudged else self._failure.last_step)

    def all(self) -> Places:
        cause, failure = self._cause, self._failure
        is_elsewhere = cause.stage in ("pass", "schedule") and cause.name != failure.running_pass
        if cause.stage == "import" and cause.name:
            yield from self._mistyped()
        if failure.is_unjudged:
            yield from self._checked()
        elif is_elsewhere:
            yield from self._guilty_step()
        elif failure.comparison:
            yield from self._wrong_result()
        elif failure.breach:
            yield from self._converters("The module that it helps to make is ill-formed.")
        else:
            yield from self._raised()

    def _works(self, kind: str) -> list[Work]:
        """The last first, since the search cuts a model off after the operator that fails."""
        works = self._trace.works(kind) if self._trace else []
        return [each for each in reversed(works) if each.name not in _MOVES_NOTHING]

    def _mistyped(self) -> Places:
        for event in self._outcome.all(Mistyped)[:1]:
            why = f"It converts `{event.operator}`, and gives {event.ours} where {event.frontend} gives {event.theirs}."
            yield from self._to.work(Work("converter", event.operator), why)

    def _of_each(self, kind: str, why: str) -> Places:
        """The best of each first. Among many operators, nothing points to one."""
        works = self._works(kind)
        if len(works) > _MOST_OPERATORS:  # an export adds assertions and arithmetic on sizes to the model's own
            works = [each for each in works if each.name in self._outcome.operators]
        if len(works) > _MOST_OPERATORS:
            return
        verb = "converts" if kind == "converter" else "legalizes"
        groups = [list(self._to.work(each, f"It {verb} `{each.name}`. {why}")) for each in works]
        yield from (group[0] for group in groups if group)
        yield from (place for group in groups for place in group[1:])

    def _converters(self, why: str) -> Places:
        return self._of_each("converter", why)

    def _operators(self) -> Places:
        yield from list(self._converters(_NEEDED))[:_MOST_OPERATORS]
        yield from self._of_each("legalization", _NEEDED)

    def _pass(self, name: str, why: str) -> Places:
        inspected = self._subject.inspected or self._outcome
        sources = [each for passes in inspected.record.passes.values() for each in passes]
        return self._to.of_pass(name, why, sources)

    def _guilty_step(self) -> Places:
        name = self._cause.name or ""
        if self._cause.stage == "schedule":
            if self._failure.stage == "primitive":
                yield from self._native()
            yield from self._to.quoted_callers()
            yield from self._to.named(name, ["schedule"], f"The primitive `{name}` is the guilty step.")
        elif name == "LegalizeOps":
            for work in self._trace.ended("legalization", "declined") if self._trace else []:
                yield from self._to.work(work, f"It leaves `{work.name}` as it is.")
            for hazard in sorted(self._outcome.hazards(self._failure)):
                maker = hazard.operator.rpartition(".")[2]
                if hazard.kind == UNKNOWN_TYPE and maker.isidentifier():
                    yield from self._to.makers(maker, "The shape of its result is not known.")
            for operator in sorted(self._failure.identity.wording.operators):
                yield from self._to.makers(operator, "That is not legalized in this form.")
            yield from self._converters(_NEEDED)
        else:
            yield from self._pass(name, f"The pass `{name}` is the guilty step.")

    def _native(self) -> Places:
        yield from self._to.check()
        yield from self._to.crash()

    def _raised(self) -> Places:
        failure, work = self._failure, self._trace.interrupted if self._trace else None
        native = list(self._native())
        deciding = [each for each in native if not _REJECTS.search(each.file or "")]
        if work and work.kind in ("converter", "legalization", "rule"):
            yield from self._within(work)
            yield from native[:1]
        elif failure.stage == "import":
            if failure.operator or self._cause.name:
                yield from self._converters("The importer fails on its result, or on an operand of it.")
            yield from self._to.python_stack()
            yield from native[:1]
        elif failure.running_pass and not is_verifier(failure.running_pass):
            yield from self._to.python_stack()
            yield from self._rules(where_they_part=True)
            yield from deciding
            yield from self._pass(failure.running_pass, f"The failure is inside the pass `{failure.running_pass}`.")
            yield from native
            yield from self._rules(where_they_part=False)
        elif failure.stage == "export":
            yield from self._code_generator("The source that TVM has written does not compile.")
        elif failure.running_pass or failure.stage == "run" or _OF_LLVM.search(failure.message):
            yield from self._rules(where_they_part=False)
            yield from self._operators()
        else:
            is_in_python = failure.kind == "exception" and not failure.identity.native
            yield from self._to.python_stack(is_anywhere=is_in_python)
            yield from deciding
            if failure.stage == "build":
                yield from self._operators()
            elif not deciding:
                yield from self._to.direct_calls("The repro fails in a call of its own.")
            yield from native

    def _rules(self, where_they_part: bool) -> Places:
        """Those of dlight that made the schedule which a later step fails on, unless that takes an option."""
        traced, table = self._to.traces, self._subject.table
        if traced is None or any(row.change.aspect is Aspect.OPTION for row in table.curing("removal")):
            return
        shared = {rule for each in traced.passing for rule in each.ended("rule", "done")}
        for rule in dict.fromkeys(traced.failing.ended("rule", "done")):
            why = f"The rule `{rule.name}` made the schedule that a later step fails on."
            if not where_they_part:
                yield from self._to.work(rule, why)
            elif traced.passing and rule not in shared:
                yield from self._to.work(rule, f"{why} It makes none for a passing neighbour.")

    def _within(self, work: Work) -> Places:
        stack = list(self._to.python_stack())
        yield from stack[:2]
        if work.kind == "rule":
            yield from self._to.work(work, f"The failure is inside the rule `{work.name}`.")
        elif work.kind == "converter":
            yield from list(self._to.work(work, f"The importer fails on what it makes of `{work.name}`."))[:1]
        else:
            yield from list(self._to.work(work, f"The legalization of `{work.name}` fails."))[:1]
        yield from self._converters(_NEEDED)

    def _wrong_result(self) -> Places:
        kernels = next(iter(self._outcome.all(Kernels)), None)
        if kernels is None:
            yield from self._operators()
            if self._failure.reference == TENSOR_EXPRESSIONS:
                yield from self._to.named("create_prim_func", ["te"], "The TIR differs from its tensor expressions.")
            return
        for operator in kernels.wrong[:1]:
            yield from self._to.kernel(
                operator, f"Built alone, `{operator}` gives another result than NumPy or PyTorch."
            )
        if kernels.is_right_apart or kernels.wrong:
            return
        said = "The imported module is wrong"
        if not kernels.unknown:
            said += ", and TVM computes each of its operators rightly"
        if kernels.first_wrong and len(self._works("converter")) > 1:
            first = Work("converter", kernels.first_wrong)
            yield from self._to.work(first, f"It converts `{first.name}`, the first whose result is wrong. {said}.")
        yield from self._converters(f"{said}.")
        for operator in kernels.unknown[:_MOST_OPERATORS]:
            yield from self._to.kernel(operator, f"We have no reference for `{operator}`, which the repro needs.")

    def _code_generator(self, why: str) -> Places:
        builds = [step for step in self._steps if isinstance(step, record.Build)]
        for build in builds[-1:]:
            yield from self._to.code_generator(build.target or build.scope, why)

    def _checked(self) -> Places:
        """The script's own check is about what its last step gave."""
        why = "The script's check is about what comes of it."
        last = self._steps[-1] if self._steps else None
        passes = self._passes_applied()
        if self._works("converter"):
            yield from self._converters(why)
        elif rules := self._works("rule"):
            yield from self._to.work(rules[0], why)
        elif isinstance(last, record.Primitive):
            yield from self._to.named(last.function, ["schedule"], f"{why} The last primitive is `{last.function}`.")
        elif passes == ["LegalizeOps"]:
            yield from self._of_each("legalization", why)
        elif 0 < len(passes) <= _MOST_PASSES:
            for name in passes:
                yield from self._pass(name, f"The script's check is about what the pass `{name}` gives.")
        elif isinstance(last, record.Build):
            yield from self._code_generator("The script's check is about what the build gives.")
        elif isinstance(last, record.Run):
            yield from self._of_each("legalization", why)
        elif called := re.search(r"target\.build\.(\w+)", self._subject.table.text):
            yield from self._to.code_generator(called[1], "The script's check is about what the build gives.")
        elif last is None:
            yield from self._to.direct_calls("The script's check is about what TVM returns.")

    def _passes_applied(self) -> list[str]:
        """By the script itself, where it goes on to no build."""
        if any(isinstance(step, record.Build) for step in self._steps):
            return []
        return sorted(name for name in self._outcome.passes if name and name != "sequential")
