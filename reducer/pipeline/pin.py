"""Keep a wrong result with the operator that first gives it.

Cutting feeds each remaining operator the values that it really had, and drops the last operators first. What is
left therefore ends in the first operator where TVM and the reference disagree. Every other edit changes values or
shapes, under which a different operator may be wrong, so from then on that operator has to stay.
"""

from __future__ import annotations

from reducer.judging.shrinking import Shrinking
from strategies.core.script import Script
from strategies.core.size import count_operators, is_bare_layer
from strategies.graph.forms import all_graphs
from strategies.ingredients import plain
from strategies.registry import FAITHFUL


def _operators(script: Script) -> int:
    return count_operators(script) + sum(is_bare_layer(script, node) for node in script.nodes)


def pin(shrinking: Shrinking, script: Script) -> Script:
    judge = shrinking.judge
    if not script.facts.compares:
        return script
    script = shrinking.run(script, [each for each in FAITHFUL if each.axis in judge.runner.options.axes])
    last = [graph.producers.get(graph.outputs[-1]) for graph in all_graphs(script) if not graph.callers]
    if len(last) == 1 and last[0] and script.facts.stored:
        name, operators = plain(last[0].operator), _operators(script)
        # As many operators without that name means only that it was respelt, as `add` becomes `+`.
        judge.admits = lambda text: name in text.replace("_", "").lower() or _operators(Script(text)) == operators
    return script
