"""Every kind of repair. Those that change the least come first."""

from __future__ import annotations

from strategies.changes.repairs import (
    attributes,
    casts,
    decompositions,
    function_bodies,
    opsets,
    static_shapes,
    weights,
)
from strategies.changes.repairs.repair import ModelFailure, Repair

KINDS = (
    weights.repairs,
    attributes.repairs,
    casts.repairs,
    decompositions.repairs,
    function_bodies.repairs,
    opsets.repairs,
    static_shapes.repairs,
)


def repairs_for(failure: ModelFailure) -> list[Repair]:
    """Return the repairs, with those that give nothing up before the others."""
    found = dict.fromkeys(repair for kind in KINDS for repair in kind(failure))
    return sorted(found, key=lambda repair: bool(repair.gives_up))
