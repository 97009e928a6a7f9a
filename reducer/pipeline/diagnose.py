"""Before the search: find the input's first faulty step, require it of each candidate, and cut the model to it."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from loguru import logger

from reducer.errors import LateError
from reducer.experiments.registry import KINDS
from reducer.experiments.table import Table
from reducer.findings import fault as faults
from reducer.findings import symptom
from reducer.findings.fault import Fault
from reducer.judging.case import Case
from reducer.judging.judge import Judge
from reducer.judging.lessons import SameCalls
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.requirements import SameFault
from reducer.search.shrinking import SearchContext, accept, tested
from strategies.graph import slices

_CUT = "cut_to_the_fault"


def diagnose(case: Case, context: SearchContext) -> Case:
    """Return the case at its input, with the fault in its criterion where a check finds one."""
    judge, signature = case.judge, case.judge.signature
    if signature.is_unjudged and not judge.good:
        return _with_its_calls(case)
    if not can_be_checked(judge):
        return case
    context.on_activity("looking for the first step that goes wrong", "")
    with contextlib.suppress(LateError), context.degradations.tolerating("checking the steps of the input"):
        run, fault = checked(case)
        if run is None:
            return case
        if fault is None or fault.check is None:
            node = symptom.unfinished_node(run)
            return replace(case, faulty_node=node.node if node else "")
        logger.debug(" ".join(each.sentence for each in fault.evidence))
        judge = judge.requiring(SameFault(fault.check.work.kind, fault.check.work.name, fault.check.broken))
        observed = replace(case.observed, events=(*case.observed.events, fault.check))  # that run checked no step
        behind = (row.verdict.sighting for each in fault.evidence[:2] for row in each.rows)
        pinned = Case.starting_at(case.script, judge, observed)
        return replace(pinned, faulty_node=fault.check.node, hidden_failure=next(filter(None, behind), None))
    return case


def can_be_checked(judge: Judge) -> bool:
    signature = judge.signature
    is_cheap = judge.criterion.setting.mode == "fork" and signature.kind not in ("hang", "test")
    return is_cheap and not signature.is_unjudged and signature.last_step is not None and judge.criterion.has_facts


def checked(case: Case) -> tuple[Outcome | None, Fault | None]:
    """Return a run in which each step was checked, and the first step that breaks a check."""
    judge, text = case.judge, case.script.text
    run = judge.reproduce(text, judge.watching(Purpose.CHECK_STEPS))
    return run, faults.first_broken_step(Table(case, text, judge.signature, KINDS), run) if run else None


def _with_its_calls(case: Case) -> Case:
    """No run can find the fault behind a check that we cannot judge, so what TVM is asked has to stay as it is."""
    with contextlib.suppress(LateError):
        return case.requiring(SameCalls.made_by(case.judge, case.script))
    return case


def cut_to_the_fault(case: Case, context: SearchContext) -> Case:
    """Keep only the faulty operator of a flattened model, and as little of what follows from it as still fails."""
    variable = case.observed.record.variables.get(case.faulty_node)
    if not variable or case.script.text != case.flat:
        return case
    with contextlib.suppress(LateError):
        for script in slices.starting_at(case.script, variable):
            if found := tested(case, script, _CUT):
                return accept(case, found, _CUT, "model", context)
    return case
