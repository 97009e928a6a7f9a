"""Run a module from before an untrusted step as if the script had, so that its wrong result has steps to flatten."""

from __future__ import annotations

from .. import events, protocol, state
from ..audits import outputs
from ..audits.boundaries import Crossing
from ..shared import record
from . import steps


def replay(crossing: Crossing, script_failed: bool) -> None:
    """The module is known to build, to run, and to give a wrong result."""
    link = crossing.link.source
    assert link is not None
    if crossing.passes:
        link = steps.new(record.Passes(), link)
        link.changes = crossing.passes
        with steps.running(link):
            for change in crossing.passes:
                events.emit(protocol.Applies(change.source))
    steps.produced(link, crossing.module)
    crossing.call()
    with events.own_work("comparing with a reference"):
        outputs.report_wrong(state.current().executions.all[-1:], script_failed)
