"""Save each faulty node as a small model, with the values that it had. The reduction of its fault begins there."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any

from .. import events, state, versions
from .trial import Flaw, is_computed
from .walk import Site, Walk

_REACH = 3  # nodes after one that loses a shape, among which another fails for it


def save(walk: Walk, sites: list[Site], faulty: Collection[Site], faults: list[tuple[Site, Flaw]]) -> list[str]:
    """Return the name of a file for each fault, or "" where it could not be saved."""
    cuts = [_around(site, flaw, sites, faulty) for site, flaw in faults]
    names = [""] * len(faults)
    for inputs in {flaw.inputs for _, flaw in faults}:
        numbers = [number for number, (_, flaw) in enumerate(faults) if flaw.inputs == inputs]
        wanted = {name for number in numbers for site in cuts[number] for name in (*site.operands, *site.results)}
        values: dict[Any, Any] = {}
        with events.own_work("computing the operands of the faulty operators"):
            for live in walk.replay(inputs):
                values.update((name, live[name]) for name in wanted - values.keys() if name in live)
                if len(values) == len(wanted):
                    break
        for number in numbers:
            with events.own_work("saving a faulty operator as a model"):
                folder = os.path.join(state.watch().store, f"fault-{number + 1}")
                os.mkdir(folder)
                names[number] = os.path.join(f"fault-{number + 1}", walk.save(cuts[number], values, folder))
    return names


def _around(site: Site, flaw: Flaw, sites: list[Site], faulty: Collection[Site]) -> list[Site]:
    """An input can stand only for a computed tensor. A constant or a size comes with the nodes that make it."""
    kept = {site}
    for _ in range(_REACH if flaw.kind == "shape" else 0):
        made = {name for each in kept for name in each.results}
        kept.update(each for each in sites if each not in faulty and made.intersection(each.operands))
    needed: set[Any] = set()
    for each in reversed(sites):
        if each in kept or (needed.intersection(each.results) and each not in faulty):
            kept.add(each)
            needed.update(name for name, value in each.operands.items() if not _is_tensor(value))
    return [each for each in sites if each in kept]


def _is_tensor(operand: Any) -> bool:
    return (
        not isinstance(operand, (list, tuple)) and is_computed(operand) and hasattr(versions.type_of(operand), "dtype")
    )
