"""When a script has ended: find a property that its steps break, whatever the script itself checked or printed."""

from __future__ import annotations

from .. import events, state
from . import expected_errors, new_inputs, outputs, structure
from .boundaries import Crossing


def run(script_failed: bool) -> Crossing | None:
    """Return the boundary before which a module is wrong, if there is one. The caller has to report that."""
    expected_errors.report(script_failed)
    if not state.watch().audit:
        return None
    crossing = None
    if state.current().executions.all and not (script_failed and state.current().explained):
        with events.own_work("comparing with a reference"):
            crossing = outputs.audit(script_failed)
    with events.own_work("comparing the types before and after each pass"):
        structure.audit_types()
    if state.watch().new_inputs and not script_failed and not state.current().has_wrong_output:
        with events.own_work("trying other inputs"):
            new_inputs.audit()
    return crossing
