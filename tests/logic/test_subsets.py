"""The contract of a strategy: any subset of its edits applies without raising, and it proposes the same each time."""

import random

import pytest
import test_graph_strategies as graphs
import test_ir_strategies
import test_model_strategies
import test_source_strategies
from support.proposals import BY_NAME, tensors
from support.releases import SAMPLES

from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.size import rank
from strategies.core.strategy import candidate
from strategies.shared.values import Value

SUBSETS = 2
ARGUMENTS = (Value((4, 8), "float32", data=(0.5,) * 32),)


@pytest.fixture(scope="module")
def scripts():
    """Every example of every strategy, and the samples that have TIR in each spelling."""
    found = [Script(each[1], test_ir_strategies.FACTS) for each in test_ir_strategies.EXAMPLES]
    found += [Script(each[1], test_source_strategies.FACTS) for each in test_source_strategies.EXAMPLES]
    found += [Script(each[1], tensors("Model")) for each in test_model_strategies.EXAMPLES]
    running = tensors("main", executes=True, arguments=ARGUMENTS)
    for form in graphs.FORMS:
        found += [Script(graphs.written(form, *each[1]), running) for each in graphs.GRAPH_EXAMPLES]
    found.append(Script(test_ir_strategies.THROUGH_RELAX, Facts(executes=True)))
    found += [Script(path.read_text()) for path in sorted(SAMPLES.glob("ti*/*.py"))]
    return list({script.text: script for script in found}.values())


@pytest.mark.parametrize("name", BY_NAME)
def test_any_subset_applies(name, scripts):
    strategy, chance = BY_NAME[name], random.Random(name)
    for script in scripts:
        edits = strategy.propose(script)
        assert list(edits.labels) == list(strategy.propose(script).labels)
        everything = tuple(range(len(edits.labels)))
        subsets = {tuple(index for index in everything if chance.random() < 0.5) for _ in range(SUBSETS)}
        for chosen in {everything, *subsets} - {()}:
            if result := candidate(script, edits.combine(chosen), strategy.tidy):
                rank(result)
