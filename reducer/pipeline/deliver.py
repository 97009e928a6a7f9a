"""Put beside a verified script all that it needs, and say what is known of it before any finding."""

from __future__ import annotations

import math
from dataclasses import replace

from reducer.degradation import Degradations
from reducer.experiments.table import Table
from reducer.findings import other_failures
from reducer.judging.case import Case
from reducer.judging.command_judge import command_of
from reducer.judging.lessons import SameCalls
from reducer.judging.likeness import Relation, is_same_failure
from reducer.pipeline import needs, verify
from reducer.probe import protocol
from reducer.result import PassRepro, Result
from reducer.storage import attachments, earlier
from reducer.storage.folder import OutputFolder
from reducer.storage.journal import Journal
from strategies.core.script import Script


def draft(table: Table, journal: Journal, is_late: bool) -> Result:
    """What is known of a script before it is verified. Nothing is written."""
    judge, script = table.case.judge, Script(table.text, table.case.script.facts)
    result = replace(
        journal.result("budget" if is_late else "reduced", script, table.signature),
        needs=needs.names(judge) + ([protocol.TENSORS] if attachments.names(table.text) else []),
        arguments=list(judge.criterion.setting.arguments or ()),
        pass_repro=PassRepro(reason="it could not be finished"),
    )
    if judge.runner.options.test:
        name, command = command_of(judge.runner)
        return replace(result, script_name=name, test=command)
    return result


def deliver(verified: verify.Verified, folder: OutputFolder, journal: Journal, degradations: Degradations) -> Result:
    table = verified.table
    judge = replace(table.case.judge, deadline=math.inf)
    needs.deliver(judge, folder)
    if not needs.holds_where_delivered(judge, table.text, folder):
        why = "repro.py fails only in the place of the input: it reads what has no place in the output folder"
        degradations.add("copying the files that it needs", why)
    if table.signature.is_silent:
        degradations.add("ending repro.py in an assertion", "it shows the fault, and exits with 0")
    result = replace(
        draft(table, journal, verified.is_late),
        verified=True,
        build_stamp=earlier.stamp_of(judge.criterion.build),
        lacks_proof=bool(judge.criterion.all(SameCalls)),
        second_failure=_second_failure(table.case),
        failures=verified.failures,
        trials=verified.trials,
        other_failures=other_failures.found(folder),
    )
    journal.write(replace(result, status="running"))
    return result


def _second_failure(case: Case) -> str:
    """Return another failure of TVM's that the input has shown, or that lies behind the first."""
    first = case.source.signature
    for other in (*case.observed.failures, *filter(None, [case.hidden_failure])):
        is_tvms = other.kind == "signal" or other.source == "tvm" or (bool(other.reference) and not first.comparison)
        if is_tvms and not is_same_failure(first, other, Relation.OTHER_INPUT):
            return other.summary
    return ""
