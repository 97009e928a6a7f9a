"""Going back to a step that had what the result has lost, and the cures that show the loss."""

import math
from dataclasses import replace

import pytest
from support.simulation import SimulatedRunner, case_after

from reducer.cancel import Cancel
from reducer.degradation import Degradations
from reducer.experiments import cures
from reducer.experiments.registry import KINDS
from reducer.experiments.table import Table
from reducer.judging.cache import key_of
from reducer.judging.lessons import CuredBy, FailsAfresh, NeverEdit, PassesOnGoodBuild, PassesWithoutPass
from reducer.judging.requirements import Candidate, SameOperator
from reducer.search.rollback import roll_back
from reducer.search.shrinking import SearchContext, shrink
from strategies.core.script import Script
from strategies.core.strategy import Strategy, independent, remove

OPTION = "with tvm.transform.PassContext(config={'fast': True}):\n    tvm.compile(mod)\n"


def numbered(count):
    return [(f"by{number}", f"step({number})") for number in range(count)]


def number_in(text):
    return int(text.strip("step()\n"))


def accepts(case, text, by=""):
    return case.judge.test(Candidate(Script(text), by=by), Cancel()).is_same


@pytest.mark.parametrize(("count", "wrong"), [(2, 1), (9, 1), (9, 4), (9, 8), (200, 3), (200, 120), (200, 199)])
def test_it_goes_back_to_just_before_the_step_that_a_fresh_process_does_not_confirm(count, wrong):
    case = case_after(numbered(count), lambda text, is_hooked, _: is_hooked or number_in(text) < wrong)
    earlier = roll_back(case, FailsAfresh())
    assert earlier.history == case.history[:wrong]
    assert earlier.judge.criterion.requirements == (FailsAfresh(f"by{wrong}"),)
    assert case.judge.runner.runs <= 4 * math.log2(count - wrong + 1) + 3


def test_only_the_strategy_that_misled_is_confirmed_from_then_on():
    case = case_after(numbered(3), lambda text, is_hooked, _: is_hooked or number_in(text) < 2)
    earlier = roll_back(case, FailsAfresh())
    assert not accepts(earlier, "step(2)")
    assert not accepts(earlier, "step(7)", by="by2")
    assert accepts(earlier, "step(8)", by="by1")


def test_a_step_that_fails_on_the_good_build_is_undone_and_no_other_is_taken():
    good = SimulatedRunner(lambda text, *_: number_in(text) >= 3)
    earlier = roll_back(case_after(numbered(6), lambda *_: True).with_judge(good=good), PassesOnGoodBuild())
    assert earlier.script.text == "step(2)"
    assert (accepts(earlier, "step(1)"), accepts(earlier, "step(9)")) == (True, False)


def test_past_the_budget_it_goes_back_to_the_first_step_without_a_run():
    case = case_after(numbered(6), lambda *_: True)
    assert len(roll_back(case, FailsAfresh(), is_late=lambda: True).history) == 1
    assert case.judge.runner.runs == 1


def test_an_earlier_step_has_its_own_criterion_and_every_lesson():
    case = case_after([("input", "step(0)")], lambda *_: True)
    flat = case.then(Script("step(1)"), "flatten", case.judge.under(case.judge.criterion.alone()))
    late = flat.requiring(SameOperator("exp"), NeverEdit("drop", "x")).then(Script("step(2)"), "drop")
    assert (late.flat, late.back_at(0).flat) == ("step(1)", "")
    assert late.back_at(0).judge.criterion == case.judge.criterion.requiring(NeverEdit("drop", "x"))
    assert late.back_at(1).judge.criterion == flat.judge.criterion.requiring(NeverEdit("drop", "x"))
    assert late.source.criterion.pinned == "exp"


def has_the_bug(text, _is_hooked, skipped):
    """The input's bug needs the option and the pass. `other()` is a second bug, which needs neither."""
    return "other()" in text or ("fast" in text and not skipped)


def lost_by(steps, fails=has_the_bug, *lessons):
    case = case_after([(by, f"import tvm\n{text}") for by, text in steps], fails).requiring(*lessons)
    return cures.lost(Table(case, case.script.text, case.judge.signature, KINDS), case)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("input", f"a()\n{OPTION}"), ("drop", OPTION)], None),
        ([("input", f"a()\n{OPTION}"), ("drop", f"other()\n{OPTION}")], (CuredBy("option", "", "fast"), 0)),
        ([("input", f"a()\n{OPTION}"), ("drop", "other()")], (PassesWithoutPass("Fuse"), 0)),
        ([("input", f"other()\na()\n{OPTION}"), ("drop", f"other()\n{OPTION}")], None),
        ([("input", "other()"), ("flatten", OPTION), ("drop", "other()")], (PassesWithoutPass("Fuse"), 1)),
        # A resumed script is no flattened one, so it is compared with the input.
        ([("input", OPTION), ("resume", "other()")], (PassesWithoutPass("Fuse"), 0)),
        ([("input", OPTION), ("flatten", OPTION), ("resume", "other()")], (PassesWithoutPass("Fuse"), 1)),
    ],
)
def test_a_cure_of_the_input_has_to_cure_the_result(steps, expected):
    assert lost_by(steps) == expected


def test_a_cure_that_is_required_already_is_not_lost_again():
    assert lost_by([("input", OPTION), ("drop", "other()")], has_the_bug, PassesWithoutPass("Fuse")) is None


@pytest.mark.parametrize(("finds_cures", "left"), [(True, "option()"), (False, "")])
def test_an_edit_that_once_made_the_script_pass_is_never_made(finds_cures, left):
    def dropping(name):
        def edits(script):
            return (remove(each) for each in script.tree.body if each.value.func.id == name)

        return Strategy(name, "python", independent(edits))

    def fails(text, *_):
        return "option()" in text or "model()" not in text

    strategies = [replace(dropping("option"), finds_cures=finds_cures), dropping("model")]
    case = shrink(
        case_after([("input", "option()\nmodel()\nrun()")], fails), SearchContext(strategies, None, Degradations())
    )
    assert case.script.text.replace("run()", "").strip() == left
    assert len(case.judge.criterion.all(NeverEdit)) == finds_cures


@pytest.mark.parametrize(("text", "is_tried"), [("step()", True), ("step(1)", False)])
def test_only_a_shorter_candidate_gets_a_second_try(text, is_tried):
    judge = case_after([("input", "step(9)")], lambda *_: True).judge
    judge.cache.doubts[key_of(judge.criterion, text)] += 1
    assert judge.test(Candidate(Script(text), Script("step(9)")), Cancel()).is_same is is_tried
