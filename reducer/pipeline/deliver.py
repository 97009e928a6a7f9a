"""Put beside a verified script all that it needs, and say what is known of it before any finding."""

from __future__ import annotations

import math
from dataclasses import replace

from reducer.degradation import Degradations
from reducer.findings import other_failures
from reducer.judging.command_judge import command_of
from reducer.pipeline import needs, verify
from reducer.probe import protocol
from reducer.result import PassRepro, Result
from reducer.storage import attachments
from reducer.storage.folder import OutputFolder
from reducer.storage.journal import Journal
from strategies.core.script import Script


def deliver(verified: verify.Verified, folder: OutputFolder, journal: Journal, degradations: Degradations) -> Result:
    table = verified.table
    judge, script, text = replace(table.case.judge, deadline=math.inf), table.case.script, table.text
    copied = needs.deliver(judge, folder)
    if not needs.holds_where_delivered(judge, text, folder):
        why = "repro.py fails only in the place of the input: it reads what has no place in the output folder"
        degradations.add("copying the files that it needs", why)
    if table.signature.is_silent:
        degradations.add("ending repro.py in an assertion", "it shows the fault, and exits with 0")
    result = replace(
        journal.result("budget" if verified.is_late else "reduced", Script(text, script.facts), table.signature),
        verified=True,
        failures=verified.failures,
        trials=verified.trials,
        needs=copied + ([protocol.TENSORS] if attachments.names(text) else []),
        arguments=list(judge.criterion.setting.arguments or ()),
        other_failures=other_failures.found(folder),
        pass_repro=PassRepro(reason="it could not be finished"),
    )
    if judge.runner.options.test:
        name, command = command_of(judge.runner)
        result = replace(result, script_name=name, test=command)
    journal.write(replace(result, status="running"))
    return result
