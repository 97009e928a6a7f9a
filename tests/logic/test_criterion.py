"""From the probe's events to an outcome, and from an outcome to a verdict."""

import dataclasses
import json
from dataclasses import replace

import pytest

from reducer import machine
from reducer.judging import cache, outcome
from reducer.judging.criterion import Criterion, agrees
from reducer.judging.lessons import CuredBy, FailsAfresh, NeverEdit, PassesOnGoodBuild, PassesWithoutPass
from reducer.judging.likeness import Relation
from reducer.judging.outcome import Outcome
from reducer.judging.requirements import Candidate, Mentions, NoNewHazards, SameEnding, SameOperator, SameSteps, Valid
from reducer.judging.verdict import Answer
from reducer.probe import jobs, protocol
from reducer.probe.protocol import WIRE
from reducer.running.runner import RawRun, Setting
from strategies.core.script import Script
from strategies.shared import record
from strategies.shared.values import Value

ZERO_DIVISOR = protocol.Hazard("a zero divisor")
BUILD = protocol.Stepped(record.Build(1, function="tvm.compile", options={"opt": "1"}))
ERROR = protocol.Raised(
    "InternalError",
    "The layout is not valid here",
    "InternalError: The layout is not valid here",
    (("/lib/tvm/a.py", 1, "f"),),
    True,
    1,
)
WRONG = record.Comparison("numpy.testing.assert_allclose", "rtol=1", "values", run=1)


def run(*events, code=1, output="", ending=""):
    return outcome.read(
        RawRun(
            "",
            "/scratch",
            True,
            jobs.Ending(code, ending, output, 1.0),
            tuple((7, e) for e in events),
            dict.fromkeys(["native", "fault", "hang", "fault-child", "refused"], ""),
        )
    )


def criterion(*events, **demands):
    return Criterion(run(*events).failures[0], **demands)


@pytest.mark.parametrize(
    "message",
    [
        BUILD,
        ERROR,
        protocol.Values({"main": {"x": Value((2, "n"), "float32", data=(1.5, float("inf")))}}),
        jobs.Job("fork", "s", "l", "c", "a.py", ("-x",), {"A": "b"}, jobs.Confinement(True, (), (("a", "b"),))),
    ],
)
def test_a_message_arrives_as_it_was_sent(message):
    assert WIRE.loads(WIRE.dumps(message)) == message


def test_a_criterion_cannot_change_and_verdicts_do_not_cross_to_another():
    first = criterion(BUILD, ERROR)
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.rate = 0.5
    others = [first.requiring(SameOperator("exp")), first.requiring(Valid()), replace(first, setting=Setting((), ()))]
    assert len({cache.key_of(each, "text") for each in (first, *others)}) == 4
    assert cache.key_of(first, "text") == cache.key_of(criterion(BUILD, ERROR), "text")


def test_a_criterion_is_saved_whole():
    first = criterion(BUILD, ERROR).requiring(NoNewHazards((ZERO_DIVISOR,)), Valid())
    later = replace(first, signature=replace(first.signature, frozen=("assert ok",)), rate=0.5, stall=2.0, margin=1.0)
    later = replace(later, is_loose=True, setting=Setting(beside=())).requiring(
        NoNewHazards(),
        Mentions("layout"),
        SameEnding(("TypeError",)),
        SameOperator("exp"),
        SameSteps(("FuseOps",)),
        NeverEdit("drop_keys", "'key'"),
        FailsAfresh("inline"),
        PassesOnGoodBuild(),
        PassesWithoutPass("Fuse"),
        CuredBy("option", "", "key"),
    )
    restored = first.restored(json.loads(json.dumps(later.to_json())))
    assert replace(restored, signature=later.signature) == later
    assert restored.key == later.key


@pytest.mark.parametrize(
    ("ran", "answer"),
    [
        (run(BUILD, replace(ERROR, frames=(("/lib/tvm/moved.py", 9, "f"),))), Answer.SAME),
        (run(BUILD, replace(ERROR, message="The rank is not valid here")), Answer.OTHER),
        (run(replace(ERROR, message="There is no such option", step=None)), Answer.INVALID),
        (run(BUILD, code=0), Answer.PASSES),
        (run(code=0), Answer.INVALID),
    ],
)
def test_on_another_build_only_names_count_and_an_error_outside_any_step_is_out_of_date(ran, answer):
    assert criterion(BUILD, ERROR, relation=Relation.OTHER_BUILD).verdict(ran).answer is answer


def test_the_cache_key_follows_the_message_the_frames_and_the_build():
    others = [
        criterion(BUILD, replace(ERROR, message="The rank is not valid here")),
        criterion(BUILD, replace(ERROR, frames=(("/lib/tvm/b.py", 1, "g"),))),
        criterion(BUILD, ERROR, build="rebuilt"),
    ]
    assert len({each.key for each in (criterion(BUILD, ERROR), *others)}) == 4
    assert criterion(BUILD, replace(ERROR, message=f"{ERROR.message} (3, 4)")).key == criterion(BUILD, ERROR).key


@pytest.mark.parametrize(
    ("ran", "answer"),
    [
        (run(BUILD, protocol.Mismatched(WRONG)), Answer.SAME),
        (run(BUILD, ERROR), Answer.OTHER),
        (run(BUILD, code=0), Answer.PASSES),
        (run(BUILD, protocol.Invalid("no")), Answer.INVALID),
        (run(BUILD, protocol.Unchecked("output 0", "no reference"), code=0), Answer.UNCHECKED),
        (run(BUILD, protocol.InHook(True), code=-11), Answer.UNCHECKED),
    ],
)
def test_what_was_not_checked_has_not_passed(ran, answer):
    verdict = criterion(BUILD, protocol.Mismatched(WRONG)).requiring(Valid()).verdict(ran)
    assert verdict.answer is answer
    with pytest.raises(TypeError):
        bool(verdict)


def test_a_hazard_that_the_input_lacked_is_rejected():
    hazardous = run(BUILD, protocol.Hazards(1, (ZERO_DIVISOR,)), ERROR)
    assert criterion(BUILD, ERROR).requiring(NoNewHazards()).failure(hazardous) is None
    assert criterion(BUILD, ERROR).requiring(NoNewHazards((ZERO_DIVISOR,))).failure(hazardous)


def test_a_script_that_goes_on_may_neither_gain_an_error_nor_lose_its_exit_code():
    caught, mistake = replace(ERROR, fatal=False), protocol.Raised("TypeError", "no exception", "", (), True)
    first = run(BUILD, caught, output=ERROR.shown)
    demands = Criterion(first.failures[0]).requiring(SameEnding.as_in(first, first.failures[0]))
    assert demands.failure(first)
    assert not demands.failure(run(BUILD, caught, mistake, output=ERROR.shown))
    assert not demands.failure(run(BUILD, caught, code=0, output=ERROR.shown))


def test_an_error_that_is_only_no_longer_printed_has_not_been_cured():
    caught = replace(ERROR, fatal=False)
    printed = Criterion(run(BUILD, caught, code=0, output=ERROR.shown).failures[0])
    assert printed.verdict(run(BUILD, caught, code=0)).answer is Answer.OTHER
    assert printed.verdict(run(BUILD, code=0)).passes


def test_an_invalid_candidate_is_rejected_only_where_the_input_was_valid():
    invalid = run(BUILD, protocol.Invalid("no"), ERROR)
    assert criterion(BUILD, ERROR).failure(invalid)
    assert criterion(BUILD, ERROR).requiring(Valid()).failure(invalid) is None


@pytest.mark.parametrize(("operators", "holds"), [(("exp", "add"), True), (("expand", "add"), False)])
def test_the_pin_is_an_operator_and_not_a_substring(operators, holds):
    pinned = criterion(BUILD, protocol.Mismatched(WRONG)).requiring(SameOperator("exp"))
    assert bool(pinned.failure(run(BUILD, protocol.Operators(operators), protocol.Mismatched(WRONG)))) is holds


def test_of_two_references_the_instance_has_the_trusted_one():
    spoilt = replace(WRONG, reference=protocol.ONE_AT_A_TIME, tolerances="atol=1e+08")
    trusted = replace(WRONG, reference=protocol.NUMPY)
    both = run(BUILD, protocol.Mismatched(spoilt), protocol.Mismatched(trusted))
    assert criterion(BUILD, protocol.Mismatched(trusted)).failure(both).comparison == trusted


def test_a_frozen_statement_has_to_stay():
    frozen = Criterion(replace(run(BUILD, ERROR).failures[0], frozen=("ok = prove(claim)", "assert ok")))
    assert frozen.allows(Candidate(Script("def main():\n    ok = prove( claim )\n    assert ok")))
    assert not frozen.allows(Candidate(Script("ok = 0\nassert ok")))


@pytest.mark.parametrize(("output", "counts"), [("FAILED: The layout is not valid", True), ("skipped", False)])
def test_a_caught_error_counts_where_some_of_it_is_printed(output, counts):
    assert bool(run(BUILD, replace(ERROR, fatal=False), code=0, output=output).failures) is counts


def test_a_crash_in_our_own_work_is_no_failure_of_the_script():
    crashed = run(BUILD, protocol.InHook(True), code=-11)
    assert (crashed.failures, crashed.in_hook) == ((), True)
    assert run(protocol.Finished(0), protocol.InHook(True), code=-11).summary == "passes"


def test_a_plain_run_agrees_although_tvm_hides_the_message():
    hooked = run(BUILD, ERROR, output="note: run with TVM_BACKTRACE=1")
    assert agrees(hooked.failures[0], hooked, Outcome(1, False, "note: run with TVM_BACKTRACE=1", 1))
    assert not agrees(hooked.failures[0], hooked, Outcome(1, False, "NameError: x", 1))


def test_one_timeout_is_not_for_good():
    saved = []
    known = cache.Cache(on_reject=saved.append)
    known.doubts["slow"] += 1
    assert not known.is_rejected("slow")
    known.doubts["slow"] += 1
    assert known.is_rejected("slow")
    assert saved == []


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "1024"}),
        (
            "4:memory:/job\n1:cpu,cpuacct:/",
            {
                "cpu/cpu.cfs_quota_us": "100000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "1024",
            },
        ),
    ],
)
def test_a_containers_limits_hold(tmp_path, monkeypatch, membership, files):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 1024)


@pytest.mark.parametrize(("running_pass", "answer"), [("Fuse", Answer.PASSES), ("", Answer.INVALID)])
def test_a_script_has_to_build_in_order_to_pass_unless_one_pass_failed(running_pass, answer):
    (failure,) = run(BUILD, replace(ERROR, running_pass=running_pass)).failures
    assert Criterion(failure).verdict(run(protocol.Stepped(record.Passes(1)), code=0)).answer is answer


@pytest.mark.parametrize(("input_has", "candidate_has"), [(False, True), (True, True), (True, False)])
def test_a_hazard_excuses_itself_behind_a_condition_and_not_the_reverse(input_has, candidate_has):
    allowed, found = (replace(ZERO_DIVISOR, only_for_some_inputs=each) for each in (input_has, candidate_has))
    outcome = run(BUILD, protocol.Hazards(1, (found,)), ERROR)
    objection = NoNewHazards((allowed,)).objection(outcome.failures[0], outcome)
    assert objection == ("" if candidate_has else "it has a zero divisor")


def test_a_fault_of_the_device_is_another_failure():
    fault = protocol.DeviceFault("output 0", "an illegal address")
    verdict = criterion(BUILD, ERROR).verdict(run(BUILD, fault, code=0))
    assert (verdict.answer, verdict.reason) == (Answer.OTHER, "an illegal address")
