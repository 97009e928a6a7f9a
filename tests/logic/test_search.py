"""Properties of the search, on generated problems."""

import ast
import itertools
import math
import random
import time
import zlib
from dataclasses import replace

import pytest

from reducer.judging.verdict import Answer, Verdict
from reducer.search.delta import Search
from strategies.core.script import Script
from strategies.core.size import rank
from strategies.core.strategy import Edit, Strategy, independent, remove


def deleting(name, bulk):
    def edits(script):
        return (remove(each) for each in script.tree.body if each.value.func.id == name)

    return Strategy(name, "python", independent(edits), bulk=bulk)


STRATEGIES = [deleting("bulk", True), deleting("single", False)]


def search(lines, holds, jobs, strategies=STRATEGIES, delay=lambda: 0, deadline=None):
    accepted, tried = [], []

    def test(candidate, *_):
        text = candidate.script.text
        tried.append(text)
        time.sleep(delay())
        return Verdict(Answer.SAME if holds(set(text.split())) else Answer.OTHER)

    result = Search(strategies, test, jobs, deadline).run(Script("\n".join(lines)), lambda s, _: accepted.append(s))
    return result.text.split(), accepted, tried


def problem(seed):
    """Some lines are needed, some need others, and one subset in four fails for no reason."""
    rng = random.Random(seed)
    lines = [f"{rng.choice(['bulk', 'single'])}({n})" for n in range(rng.randint(2, 24))]
    needed = set(rng.sample(lines, rng.randint(1, min(4, len(lines)))))
    implies = [(rng.choice(lines), rng.choice(lines)) for _ in range(rng.randint(0, 6))]

    def holds(kept):
        erratic = seed % 2 and kept != set(lines) and zlib.crc32(repr(sorted(kept)).encode()) % 4 == 0
        return needed <= kept and all(b in kept for a, b in implies if a in kept) and not erratic

    return lines, holds


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_the_result_is_interesting_and_one_minimal(jobs):
    for seed in range(40):
        lines, holds = problem(seed)
        result, accepted, _ = search(lines, holds, jobs)
        assert holds(set(result)), seed
        assert not any(holds(set(result) - {line}) for line in result), seed
        assert all(holds(set(each.text.split())) for each in accepted), seed
        assert all(rank(later) < rank(earlier) for earlier, later in itertools.pairwise(accepted)), seed


def test_timing_does_not_change_the_result():
    for seed in range(1, 16, 2):
        lines, holds = problem(seed)
        rng = random.Random(seed)
        jittered = search(lines, holds, 3, delay=lambda rng=rng: rng.random() / 300)[0]
        assert jittered == search(lines, holds, 3)[0], seed


@pytest.mark.parametrize("count", [32, 512])
def test_candidates_grow_logarithmically(count):
    lines = [f"bulk({n})" for n in range(count)]
    result, _, tried = search(lines, lambda kept: lines[count // 3] in kept, 1)
    assert result == [lines[count // 3]]
    assert len(tried) <= 3 * math.log2(count)


def test_strategies_reach_a_joint_fixpoint():
    lines = ["bulk(0)", "single(1)", "bulk(2)", "single(3)", "bulk(4)"]
    result, _, _ = search(lines, lambda kept: bool(kept) and kept == set(lines[: len(kept)]), 2)
    assert result == ["bulk(0)"]


def test_it_ends_although_a_strategy_offers_cycles_and_growth():
    def edits(script):
        for number in script.all(ast.Constant):
            yield from (Edit(f"{new}", {number: ast.Constant(new)}) for new in (number.value + 1, number.value ^ 1))

    assert search(["f(7)"], lambda _: True, 2, [Strategy("wander", "python", independent(edits))])[0] == ["f(6)"]


def test_nothing_starts_after_the_deadline():
    result, _, tried = search(["bulk(0)", "bulk(1)"], lambda _: True, 2, deadline=time.monotonic() - 1)
    assert (result, tried) == (["bulk(0)", "bulk(1)"], [])


def test_a_strategy_that_breaks_costs_only_itself():
    broken = Strategy("broken", "python", lambda _: 1 / 0)
    assert search(["bulk(0)", "bulk(1)"], lambda kept: "bulk(1)" in kept, 2, [broken, *STRATEGIES])[0] == ["bulk(1)"]


def test_a_strategy_that_has_failed_waits_although_its_labels_change():
    def whole(script):
        yield Edit(script.text, {script.tree.body[0]: None})

    names = [f"step{n}" for n in range(4)]
    strategies = [Strategy("whole", "python", independent(whole)), *(deleting(name, False) for name in names)]
    lines = [f"trigger({','.join('1' * 30)})", *(f"{name}()" for name in names)]
    result, _, tried = search(lines, lambda kept: any("trigger" in each for each in kept), 1, strategies)
    assert result[0] == "trigger(1," and result[-1] == "1)"
    assert ["trigger" in text for text in tried] == [False, True, True, True, True, False]


@pytest.mark.parametrize("loosens", [True, False])
def test_an_edit_that_a_constraint_held_back_is_tried_again_as_soon_as_that_is_lifted(loosens):
    strategies = [
        deleting("layer", False),
        replace(deleting("constraint", False), loosens=loosens),
        deleting("detail", False),
    ]

    def holds(kept):
        return "trigger()" in kept and ("layer()" in kept or "constraint()" not in kept)

    result, accepted, _ = search(["layer()", "constraint()", "detail()", "trigger()"], holds, 1, strategies)
    assert result == ["trigger()"]
    assert accepted[1].text.split() == ["detail()" if loosens else "layer()", "trigger()"]
