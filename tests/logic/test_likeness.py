"""Which failures are the same, for each way in which two runs can be related."""

import pytest
from support.sightings import error

from reducer.judging.identity import Identity
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.sighting import Sighting
from reducer.storage import older_releases
from strategies.shared.record import Breach, Comparison

LETTERS = dict(zip("CIBX", Relation))  # a candidate, another input, another build, and both of those


def crash(*native, **identity):
    fields = {"kind": "signal", "name": "SIGSEGV", "running_pass": "Fuse", **identity}
    return Sighting(Identity(native=native, **fields))


def wrong(nature="values", operators="add", tolerances="rtol=1", **more):
    comparison = Comparison("assert_allclose", tolerances, nature, **more)
    return Sighting.of_comparison(comparison).worded(set(), set(operators.split()))


def broken(guilty="Fuse", rule="well-formed", part=""):
    return Sighting.of_breach(Breach(rule, 1, guilty, part=part))


def check(digest, message="", operators=()):
    return error(message, operators=operators, name="AssertionError", running_pass="", digest=digest)


TABLE = {
    "one crash": (crash("a", "b", "c"), crash("a", "b", "c"), "CIBX"),
    "another third frame": (crash("a", "b", "c"), crash("a", "b", "d"), "IBX"),
    "other offsets": (crash("a"), crash("z"), "BX"),
    "another signal": (crash(), crash(name="SIGABRT"), ""),
    "another pass": (crash(), crash(running_pass="Lower"), ""),
    "no pass": (crash(running_pass=""), crash(), ""),
    "a pass that has moved": (crash(running_pass="tir.Fuse"), crash(running_pass="tirx.Fuse"), "BX"),
    "the pass within a pipeline": (crash(running_pass="_pipeline"), crash(), "BX"),
    "another file": (error("No", python=("a.py in f",)), error("No", python=("b.py in f",)), "BX"),
    "another function": (error("No", python=("a.py in f",)), error("No", python=("a.py in g",)), ""),
    "the error within a wrapper": (error("Failed", name="BackendCompilerFailed"), error("Cannot fuse"), "B"),
    "other numbers": (error("Cannot prove 16 == 3"), error("Cannot prove 4 == 2"), "CIBX"),
    "other words": (error("Cannot prove"), error("Cannot store"), ""),
    "another dtype": (error("Cannot store bfloat16"), error("Cannot store float64"), "I"),
    "a stand-in": (error("Cannot open MASKED here"), error("Cannot open qzx here"), "CIBX"),
    "an error for a crash": (crash(), error(""), ""),
    "one wrong result": (wrong(), wrong(), "CIBX"),
    "other tolerances": (wrong(), wrong(tolerances="rtol=0"), "IBX"),
    "wrong in another way": (wrong(), wrong("shapes"), ""),
    "other operators, and no culprit": (wrong(), wrong(operators="add mean"), "CB"),
    "other operators, and one culprit": (wrong(culprit="add"), wrong(operators="add mean", culprit="add"), "CIBX"),
    "one culprit, wrong in two ways": (wrong(culprit="add"), wrong("dtypes", culprit="add"), "IX"),
    "another culprit, which the pin judges": (wrong(culprit="add"), wrong(culprit="mean"), "CB"),
    "one breach": (broken(), broken(), "CIBX"),
    "another guilty pass": (broken(), broken("Lower"), ""),
    "another part": (broken(rule="types", part="dtype"), broken(rule="types", part="shape"), ""),
    "a check in other words": (check("1", "assert 1 == 2"), check("1", "values differ"), "C"),
    "a check of other operands": (check("1"), check("2"), "IBX"),
    "a check of another program": (check("1", operators=["add"]), check("2", operators=["mean"]), "B"),
    "a check that a closer look explains": (check("1"), wrong(), "B"),
    "an error of TVM's is no such check": (error("Bad", name="ValueError"), wrong(), ""),
}


@pytest.mark.parametrize("name", TABLE)
def test_likeness(name):
    first, second, expected = TABLE[name]
    found = "".join(letter for letter, relation in LETTERS.items() if is_same_failure(first, second, relation))
    assert found == expected


@pytest.mark.parametrize(
    "failure",
    [crash("a"), error("Cannot prove"), wrong(culprit="add"), broken(), broken(rule="same structure", part="shape")],
)
def test_a_failure_that_an_older_release_only_described_is_found_again(failure):
    stored = older_releases.result({"signature": failure.public_json()}, repro="")
    assert is_same_failure(Sighting.from_json(stored["identity"]), failure, Relation.OTHER_BUILD)
