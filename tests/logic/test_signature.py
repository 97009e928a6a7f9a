"""What keeps two failures apart, and what does not."""

import json
from dataclasses import replace

import pytest

from reducer.findings.other_builds import verdict
from reducer.judging import frames, inference
from reducer.judging.signature import Signature
from strategies.shared.record import Comparison

SEGFAULT = Signature("signal", "SIGSEGV", "VMShapeLower", ("libtvm.so+0x1", "libtvm.so+0x2", "libtvm.so+0x3"))


def error(message, variables=""):
    return Signature("exception", "InternalError", "Fuse", message=message, variables=frozenset(variables.split()))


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
    assert first.matches(second)
    assert second.matches(first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (error("Variable is not bound"), error("Variable is bound")),
        (error("Unsupported operator 'erf'"), error("Unsupported operator 'tan'")),
        (error("Cannot store bfloat16"), error("Cannot store float64")),
        (error("Failed"), replace(error("Failed"), running_pass="Other")),
        (error("Failed"), replace(error("Failed"), name="ValueError")),
        (error("Failed"), replace(error("Failed"), stage="run")),
        (SEGFAULT, replace(SEGFAULT, name="SIGABRT")),
        (SEGFAULT, replace(SEGFAULT, native=("libtvm.so+0x9", *SEGFAULT.native[1:]))),
        (SEGFAULT, replace(SEGFAULT, native=(*SEGFAULT.native[:2], "libtvm.so+0x9"))),
    ],
)
def test_other_failures_do_not_match(first, second):
    assert not first.matches(second)


def test_a_batch_groups_across_dtypes_but_not_across_crash_sites():
    assert error("Cannot store bfloat16").matches(error("Cannot store float64"), loosely=True)
    assert not SEGFAULT.matches(replace(SEGFAULT, native=("libtvm.so+0x9", *SEGFAULT.native[1:])), loosely=True)


def test_a_stack_overflow_is_known_by_its_repeating_frames():
    def overflow(top):
        lines = [*top, *["a", "b", "c"] * 600]
        logs = {"native": "".join(f"/lib/libtvm.so(+0x{each})[0x1]\n" for each in lines), "fault": ""}
        return inference.from_signal(11, logs, "", "/scratch", stage="")

    assert overflow(["1", "2"]).matches(overflow(["3", "4", "5"]))
    assert overflow([]).native == ("libtvm.so+0xa", "libtvm.so+0xb", "libtvm.so+0xc")


def test_the_crash_site_lies_past_the_c_runtime_and_before_the_interpreter():
    stack = ["libc.so.6 abort+0x1", "libtvm.so+0x5", "libpython3.11.so+0x2", "libtvm.so+0x6"]
    assert frames.crash_site(stack) == ["libtvm.so+0x5"]


@pytest.mark.parametrize(
    ("pattern", "found"), [("VMShapeLower", True), ("VM.*Lower", True), ("Fuse", False), ("(", False)]
)
def test_a_pattern_is_text_or_a_regular_expression(pattern, found):
    assert SEGFAULT.contains(pattern) is found


def test_it_survives_being_stored():
    signature = replace(error("x", "a b"), comparison=Comparison("numpy.allclose", "rtol=1", "values", run=3))
    assert Signature.from_json(json.loads(json.dumps(signature.to_json()))) == signature


def test_other_builds_are_compared_by_names_alone():
    assert verdict(SEGFAULT, replace(SEGFAULT, native=("libtvm.so+0x77",))) == "same failure"
    assert verdict(SEGFAULT, replace(SEGFAULT, running_pass="Other")) == "other failure"
    assert verdict(SEGFAULT, Signature("exception", "AttributeError", source="script")) == "cannot run there"


def naming(message, *operators):
    return replace(error(message), vocabulary=frozenset(operators))


@pytest.mark.parametrize(("first", "second"), [("log2", "atan2"), ("If", "Or")])
def test_the_operator_that_a_message_names_belongs_to_the_signature(first, second):
    one, other = (naming(f"Unsupported function types ['{name}.default']", name) for name in (first, second))
    assert one.matches(one)
    assert not one.matches(other)


def test_an_operator_far_down_in_a_message_counts():
    text = "Cannot emit this operator directly.\nLower it first.\n\nOffending call:\nR.nn.{}(x)"
    assert not error(text.format("conv2d")).matches(error(text.format("max_pool2d")))


def test_a_list_of_operators_may_shrink_but_not_grow():
    both, one = naming("Not supported: Celu, Mish", "Celu", "Mish"), naming("Not supported: Mish", "Mish")
    assert both.matches(one)
    assert not one.matches(both)
    assert not both.matches(one, loosely=True)
