"""Find out whether a result is still the input's bug, and whether a proof of that lets it shrink further."""

from __future__ import annotations

import math
from dataclasses import replace

from reducer.experiments import cures
from reducer.experiments.table import Table
from reducer.judging.case import Case
from reducer.judging.lessons import CuredBy, Lesson, PassesOnGoodBuild, SameCalls
from reducer.pipeline import good_build
from reducer.probe.protocol import Raised
from reducer.running.runner import Runner
from reducer.search.rollback import roll_back
from reducer.search.shrinking import SearchContext
from strategies.core.libraries import member_of
from strategies.core.script import Script


def undone(case: Case, table: Table, context: SearchContext) -> Case | None:
    """Return the case to go on from, or None where the result has lost nothing. Past --budget, only --good is asked."""
    if case.judge.good and not _passes_on(case.judge.good, table):
        return roll_back(case, PassesOnGoodBuild(), 1 if case.flat and len(case.history) > 2 else 0)
    if context.is_late:
        return None
    with context.degradations.tolerating("checking that the same changes make the input and the repro pass"):
        if lost := cures.lost(table, case):
            return roll_back(case, *lost)
        if not _has_proof(case, table):
            first = case.back_at(0)
            calls = SameCalls.made_by(first.judge, first.script)
            if not calls.holds(case.judge, case.script):
                return roll_back(case, calls)
    return None


def _has_proof(case: Case, table: Table) -> bool:
    """A failure in a step has a fault, and a wrong result a reference. Any other needs a twin or a good build."""
    signature = table.signature
    if signature.last_step is not None or signature.kind == "test" or not _uses_tvm(case):
        return True
    return bool(case.judge.good or case.judge.criterion.all(SameCalls) or table.curing("twin"))


def _uses_tvm(case: Case) -> bool:
    return len(case.history) > 1 and member_of(case.script.text) is not None


def _passes_on(good: Runner, table: Table) -> bool:
    there = replace(table.case.judge, deadline=math.inf).on_build(good)
    verdict = there.verdict(table.text)
    if len(table.case.history) == 1:  # there is no step to go back to
        good_build.require_a_pass(good, verdict)
        return True
    return verdict.passes and there.plain_verdict(table.text).passes


def loosened(case: Case, table: Table, context: SearchContext) -> Case | None:
    """Return the case with only the script's own check frozen, where a build or a twin can keep each step honest.

    Until then, all that the check names has stayed as it was.
    """
    signature, criterion = case.judge.signature, case.judge.criterion
    if not signature.is_unjudged or signature.kind != "exception" or criterion.is_loose or context.is_late:
        return None
    proof: Lesson
    if case.judge.good:
        proof = PassesOnGoodBuild()
    elif _finds_a_text(case) and (twins := table.curing("twin")):
        proof = CuredBy.change(twins[0].change)
    else:
        return None
    outcome = case.judge.demanding(is_loose=True).run(case.script.text)
    failure = next((each for each in outcome.failures if each.is_unjudged and each.name == signature.name), None)
    if failure is None or not proof.holds(case.judge, case.script):
        return None
    judge = case.judge.under(criterion.without(SameCalls)).demanding(signature=failure, is_loose=True).requiring(proof)
    return case.then(Script(case.script.text, judge.facts(outcome), case.script.tags), "loosen", judge)


def _finds_a_text(case: Case) -> bool:
    """Return whether the check fails on what is there.

    Any other fails on what is missing, as it may for a smaller program too, whatever that one's twin does.
    """
    return any(event.check and event.check.is_about_presence for event in case.observed.all(Raised))
