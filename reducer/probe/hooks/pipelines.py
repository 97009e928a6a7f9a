"""Find the last pass of a step that is not known to keep values.

A pass that only hands the module from one inner pass to the next is a pipeline, whatever it is called, and is judged
by those.
"""

from __future__ import annotations

from typing import Any

from .. import events, state, versions
from ..audits import trust
from ..shared import record


def enter(begun: state.BegunPass, info: Any, module: Any) -> None:
    known = state.current()
    if not known.running:
        return
    link, outer = known.running[-1], next(reversed(known.thread.passes), None)
    is_followed = not outer.keeps_values if outer else isinstance(link.step, record.Passes) or link.awaits_pipeline
    if not is_followed:
        return
    link.awaits_pipeline = False
    begun.keeps_values, begun.functions = trust.is_known_pass(info, link, module), versions.functions_of(module)
    begun.only_changes_interface = bool(outer and outer.only_changes_interface) or trust.only_changes_interface(info)
    if begun.only_changes_interface:
        with events.own_work("copying the values that a pass binds"):
            link.bound.update(trust.values_given_to(info))
    if outer and not versions.are_same(outer.functions, begun.functions):
        outer.has_edited = True


def leave(begun: state.BegunPass, module: Any) -> bool:
    """Whether this pass, with all within it, is known to have kept values."""
    known = state.current()
    outer = next(reversed(known.thread.passes), None)
    restart = begun.restart
    if not begun.keeps_values and (
        begun.has_edited or not versions.are_same(begun.functions, versions.functions_of(module))
    ):
        restart = versions.snapshot(module)
        if known.running:
            trust.mark_boundary(known.running[-1], begun.only_changes_interface)
    if outer and not outer.keeps_values:
        outer.functions = versions.functions_of(module)
        outer.restart = outer.restart if restart is None else restart
    elif restart is not None and known.running:
        trust.restart(known.running[-1], restart)
    return restart is None
