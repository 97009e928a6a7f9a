"""What has to be observed before an output is called right, and before TVM is accused."""

from dataclasses import dataclass, field, fields, replace

import numpy as np
import pytest

from reducer.probe import arrays, stability, tolerances
from reducer.probe.audits.proof import Claim, Opinions, Ruling, Setup, Steadiness, judge
from reducer.probe.chains import Execution, Executions, Link
from strategies.shared import record

RIGHT, VALUES, DTYPE, UNCHECKED = Ruling


@dataclass
class Seen:
    """By default, a plain difference from a reference that nothing contradicts."""

    setup: Setup
    near: bool = False
    rounded: bool = False
    coarse: str = ""
    repeatable: bool = True
    hazard: str = ""
    steady: Steadiness = Steadiness.STABLE
    of_values: Opinions = field(default_factory=Opinions)
    of_dtype: Opinions = field(default_factory=Opinions)

    def is_near(self):
        return self.near

    def is_only_rounded(self):
        return self.rounded

    def too_coarse(self):
        return self.coarse

    def is_repeatable(self):
        return self.repeatable

    def undefined(self):
        return self.hazard

    def steadiness(self):
        return self.steady

    def opinions(self, of_dtype):
        return self.of_dtype if of_dtype else self.of_values


def seen(**facts):
    names = {each.name for each in fields(Setup)} & facts.keys()
    return Seen(Setup("the reference", **{name: facts.pop(name) for name in names}), **facts)


FOR_TVM, FOR_THE_REFERENCE = Opinions(with_tvm="another"), Opinions(with_reference="another")
TABLE = {
    "a plain difference": (seen(), VALUES),
    "near": (seen(near=True), RIGHT),
    "near, and the script asks for more": (seen(near=True, claim=Claim.DEMANDS), VALUES),
    "only rounded, whatever the script asks": (seen(rounded=True, claim=Claim.DEMANDS), RIGHT),
    "within each element's uncertainty": (seen(steady=Steadiness.ROUNDING), RIGHT),
    "of unknown uncertainty": (seen(steady=Steadiness.UNKNOWN), UNCHECKED),
    "a tie": (seen(steady=Steadiness.FREE), UNCHECKED),
    "on a threshold": (seen(steady=Steadiness.ON_A_THRESHOLD), UNCHECKED),
    "on a threshold of one operator": (seen(steady=Steadiness.ON_A_THRESHOLD, has_one_operator=True), VALUES),
    "on a threshold, as the script has it": (seen(steady=Steadiness.ON_A_THRESHOLD, claim=Claim.HOLDS), VALUES),
    "references that disagree": (seen(of_values=FOR_TVM), UNCHECKED),
    "and a script that votes": (seen(of_values=FOR_TVM, claim=Claim.DEMANDS), VALUES),
    "with a reference's value": (seen(of_values=FOR_TVM, claim=Claim.DEMANDS, is_claim_independent=False), UNCHECKED),
    "against what TVM got": (seen(of_values=replace(FOR_TVM, clears_tvm=True), claim=Claim.DEMANDS), UNCHECKED),
    "one reading of a standard": (seen(needs_witness=True), UNCHECKED),
    "two readings": (seen(needs_witness=True, of_values=FOR_THE_REFERENCE), VALUES),
    "one reading, and the script's": (seen(needs_witness=True, claim=Claim.HOLDS), VALUES),
    "one reading, twice": (seen(needs_witness=True, claim=Claim.HOLDS, is_claim_independent=False), UNCHECKED),
    "only our own reference": (seen(is_deeper=True), UNCHECKED),
    "our own, and a script that fails": (seen(is_deeper=True, claim=Claim.FAILS), VALUES),
    "the script expects TVM's value": (seen(claim=Claim.ACCEPTS), UNCHECKED),
    "and there is no one answer": (seen(claim=Claim.ACCEPTS, steady=Steadiness.FREE), RIGHT),
    "right values in another dtype": (seen(near=True, has_other_dtype=True), DTYPE),
    "which the script accepts": (seen(near=True, has_other_dtype=True, claim=Claim.ACCEPTS), DTYPE),
    "unstable values in another dtype": (seen(steady=Steadiness.UNSTABLE, has_other_dtype=True), DTYPE),
    "wrong values in another dtype": (seen(has_other_dtype=True), VALUES),
    "a dtype that another reference gives": (seen(near=True, has_other_dtype=True, of_dtype=FOR_TVM), UNCHECKED),
    "a dtype by one reading": (seen(near=True, has_other_dtype=True, needs_witness=True), UNCHECKED),
}


@pytest.mark.parametrize("name", TABLE)
def test_rulings(name):
    observed, ruling = TABLE[name]
    judgement = judge(observed)
    assert judgement.ruling is ruling
    assert judgement.reason or ruling is not UNCHECKED


@pytest.mark.parametrize("claim", Claim)
@pytest.mark.parametrize(
    "doubt",
    [{"coarse": "a long sum"}, {"repeatable": False}, {"hazard": "an overflow"}, {"steady": Steadiness.UNSTABLE}],
)
def test_nothing_that_a_script_says_makes_up_for_a_doubt(claim, doubt):
    assert not judge(seen(claim=claim, **doubt)).is_wrong


@pytest.mark.parametrize("seed", range(20))
def test_a_large_element_hides_no_error_beside_it(seed):
    draw = np.random.RandomState(seed)
    expected = draw.uniform(1, 50, 16).astype("float32")
    expected[draw.choice(16, draw.randint(1, 15), replace=False)] = -(10.0 ** draw.randint(7, 30))
    actual = np.where(expected > 0, expected * np.float32(1.2), expected)
    nudged = [expected * (1 + 1e-4 * draw.uniform(-1, 1, 16)) for _ in range(12)]
    limits = tolerances.for_each_element(2.0**-23, arrays.magnitude(expected))
    assert not stability.Difference(actual, expected, limits).is_within_reach_of(nudged)
    assert arrays.nature(actual, expected, 2.0**-23) == "values"


@pytest.mark.parametrize("seed", range(20))
def test_what_is_left_of_large_terms_is_as_uncertain_as_they_are(seed):
    draw = np.random.RandomState(seed)
    terms = (draw.standard_normal((64, 256)) * 1e6).astype("float32")
    terms[:, -1] -= terms.sum(1, dtype="float64").astype("float32")
    actual, expected = terms.cumsum(1, dtype="float32")[:, -1], terms.sum(1, dtype="float64").astype("float32")
    nudged = [each.sum(1) for (each,) in stability.nudged([terms], tolerances.nudge(2.0**-23, 256), 2)]
    difference = stability.Difference(actual, expected, tolerances.for_each_element(2.0**-23, 1, 256))
    assert difference.count > 32
    assert difference.is_within_reach_of(nudged)


def test_only_a_value_that_is_not_tvms_is_a_witness():
    runs = Executions()
    for value in (1.0, 2.0, 2.0):
        runs.add(Execution(Link(record.Run(), None), "main", False, False, [np.array(value)], [np.array([value])]))
    single, first, second = runs.all
    runs.note_agreement(first.outputs[0], second.outputs[0])
    runs.note_agreement(single.outputs[0], single.outputs[0])
    assert [each.witnesses for each in runs.all] == [{}, {}, {}]
    runs.note_agreement(np.array([1.01]), np.array([1.0]))
    assert single.witnesses[0].tolist() == [1.01]
