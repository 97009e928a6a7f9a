"""What keeps two failures apart, and what does not."""

import json
from dataclasses import replace

import pytest
from support.sightings import error

from reducer.judging import frames, inference
from reducer.judging.identity import Identity
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.sighting import Sighting
from strategies.shared.record import Comparison

FRAMES = ("libtvm.so+0x1", "libtvm.so+0x2", "libtvm.so+0x3")


def crash(**changes):
    return Sighting(replace(Identity("signal", "SIGSEGV", "VMShapeLower", native=FRAMES), **changes))


def matches(first, second):
    return is_same_failure(first, second, Relation.CANDIDATE)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (error("Cannot prove 16 * g == 32"), error("Cannot prove 4 * g == 2")),
        (error("Bad shape (1, 3, n) at 0x7f3a"), error("Bad shape (2,) at 0x55e1")),
        (error("Variable hidden is not bound", "hidden"), error("Variable lv3 is not bound")),
        (error("Failed in /tmp/a/run.py"), error("Failed in /var/b/run.py")),
        (error("Not allowed\n@R.function\ndef big(): pass"), error("Not allowed\n@R.function\ndef small(): pass")),
    ],
)
def test_numbers_shapes_addresses_and_names_are_masked(first, second):
    assert matches(first, second)
    assert matches(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (error("Variable is not bound"), error("Variable is bound")),
        (error("Unsupported operator 'erf'"), error("Unsupported operator 'tan'")),
        (error("Cannot store bfloat16"), error("Cannot store float64")),
        (error("Failed"), error("Failed", running_pass="Other")),
        (error("Failed"), error("Failed", name="ValueError")),
        (error("Failed"), error("Failed", stage="run")),
        (crash(), crash(name="SIGABRT")),
        (crash(), crash(native=("libtvm.so+0x9", *FRAMES[1:]))),
        (crash(), crash(native=(*FRAMES[:2], "libtvm.so+0x9"))),
    ],
)
def test_other_failures_do_not_match(first, second):
    assert not matches(first, second)


def test_a_stack_overflow_is_known_by_its_repeating_frames():
    def overflow(top):
        lines = [*top, *["a", "b", "c"] * 600]
        logs = {"native": "".join(f"/lib/libtvm.so(+0x{each})[0x1]\n" for each in lines), "fault": ""}
        return inference.from_signal(11, logs, "", "/scratch", inference.Position())

    assert matches(overflow(["1", "2"]), overflow(["3", "4", "5"]))
    assert overflow([]).identity.native == ("libtvm.so+0xa", "libtvm.so+0xb", "libtvm.so+0xc")


def test_the_crash_site_lies_past_the_c_runtime_and_before_the_interpreter():
    stack = ["libc.so.6 abort+0x1", "libtvm.so+0x5", "libpython3.11.so+0x2", "libtvm.so+0x6"]
    assert frames.crash_site(stack) == ["libtvm.so+0x5"]
    helpers = ["libc.so.6+0x1", "libtvm_ffi.so+0x1", "libtvm_ffi.so+0x2", "libtvm_ffi.so+0x3", "libtvm.so+0x5"]
    assert frames.crash_site(helpers) == ["libtvm.so+0x5"]


@pytest.mark.parametrize(
    ("pattern", "found"), [("VMShapeLower", True), ("VM.*Lower", True), ("Fuse", False), ("(", False)]
)
def test_a_pattern_is_text_or_a_regular_expression(pattern, found):
    assert crash().contains(pattern) is found


@pytest.mark.parametrize(
    "signature",
    [
        error("a is x", "a b", ["Mish"]),
        crash(),
        Sighting.of_comparison(Comparison("numpy.allclose", "rtol=1", "values", 3)),
    ],
)
def test_it_survives_being_stored(signature):
    assert Sighting.from_json(json.loads(json.dumps(signature.to_json()))) == signature


def naming(message, *operators):
    return error(message, operators=operators)


@pytest.mark.parametrize(("first", "second"), [("log2", "atan2"), ("If", "Or")])
def test_the_operator_that_a_message_names_belongs_to_the_signature(first, second):
    one, other = (naming(f"Unsupported function types ['{name}.default']", name) for name in (first, second))
    assert matches(one, one)
    assert not matches(one, other)


def test_an_operator_far_down_in_a_message_counts():
    text = "Cannot emit this operator directly.\nLower it first.\n\nOffending call:\nR.nn.{}(x)"
    assert not matches(error(text.format("conv2d")), error(text.format("max_pool2d")))


def test_a_list_of_operators_may_shrink_but_not_grow():
    both, one = naming("Not supported: Celu, Mish", "Celu", "Mish"), naming("Not supported: Mish", "Mish")
    assert matches(both, one)
    assert not matches(one, both)
    assert not is_same_failure(both, one, Relation.OTHER_INPUT)


def test_an_error_within_another_is_told_by_its_own_words_and_not_by_its_frames():
    quoted = 'worker failed with Traceback (most recent call last):\n  File "<unknown>", in tvm::Apply()\n{}\n'
    first, second = (error(quoted.format(each)) for each in ("ScheduleError: refused", "ValueError: no such block"))
    assert first.summary.endswith("worker failed with ScheduleError: refused")
    assert not matches(first, second)
