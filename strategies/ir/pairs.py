"""A test compares what a pass makes of one module with a second one, so the two can only shrink together."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from strategies.core.script import Patch, Script
from strategies.core.strategy import Edits, Propose


def in_both(propose: Propose) -> Propose:
    """Join the edits of a strategy that are about things of one name, such as a binding that both modules have."""

    def joined(script: Script) -> Edits:
        if not script.calls("assert_structural_equal") and not script.calls("structural_equal"):
            return Edits([], lambda _chosen: {})
        single = propose(script)
        by_name: dict[str, list[int]] = collections.defaultdict(list)
        for index, label in enumerate(single.labels):
            name, _, rest = label.rpartition(": ")[2].partition(" = ")
            by_name[name + "".join(rest.partition(" -> ")[1:])].append(index)
        groups = {name: indices for name, indices in by_name.items() if len(indices) > 1}
        members = list(groups.values())

        def combine(chosen: Sequence[int]) -> Patch:
            return single.combine([index for each in chosen for index in members[each]])

        return Edits(list(groups), combine)

    return joined
