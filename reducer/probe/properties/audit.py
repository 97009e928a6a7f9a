"""When a script has ended: find a property that its steps break, whatever the script itself checked or printed."""

from __future__ import annotations

from .. import events, protocol
from . import executions, outputs, structure


def run(script_failed: bool) -> None:
    if not events.job.watch.audit:
        return
    if executions.latest_first() and not (script_failed and outputs.explained):
        with events.own_work(protocol.NO_REFERENCE):
            outputs.audit(script_failed)
    with events.own_work("comparing the types before and after each pass"):
        structure.audit_types()
