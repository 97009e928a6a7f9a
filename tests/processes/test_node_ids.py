"""One test of a file as the input."""

import sys

import pytest
from support.commands import SEGFAULT, lines

TESTS = """
import os

import pytest


def test_first():
    os.abort()


class TestMemory:
    @pytest.mark.parametrize("where", ["near/by", "far"])
    def test_read(self, reader, where):
        if where == "far":
            os.abort()
        reader(0)


@pytest.mark.skip
def test_skipped():
    os.abort()


if __name__ == "__main__":
    test_first()
"""
FIXTURES = """
import ctypes

import pytest


@pytest.fixture
def reader():
    return ctypes.string_at
"""


@pytest.fixture(autouse=True)
def _with_pytest(place):
    place.python = sys.executable


def test_a_node_id_selects_one_test_with_its_parameters_and_the_fixtures_above_it(place):
    place.write(TESTS, "tests/unit/test_memory.py")
    place.write(FIXTURES, "tests/conftest.py")
    place.write("[pytest]", "pytest.ini")
    place.reduce(given="tests/unit/test_memory.py::TestMemory::test_read[near/by]")
    assert place.result["signature"]["name"] == "SIGSEGV"
    assert place.result["needs"] == []
    assert place.plain(place.repro).returncode == -11
    assert len(lines(place.repro)) <= len(lines(SEGFAULT)) + 2


def test_a_test_that_is_missing_or_skipped_is_named(place):
    place.write(TESTS, "test_memory.py")
    assert "It has: test_first, TestMemory" in place.reduce(given="test_memory.py::test_lost", code=2).stderr
    assert "pytest finds no" in place.reduce(given="test_memory.py::TestMemory::test_read[3]", code=2).stderr
    assert "pytest skips" in place.reduce(given="test_memory.py::test_skipped", code=1).stderr


MARKED = """
import ctypes
import json

import pytest


@pytest.mark.xfail(reason="known")
def test_known(tmp_path):
    json.loads("{" * 2)


@pytest.mark.slow
def test_crash():
    ctypes.string_at(0)


def test_skipped():
    pytest.skip("no device")
"""
SKIPPED = "import pytest\n@pytest.mark.skip(reason='no device')\ndef test_it(): pass\n"
STARTS_PYTEST = "if __name__ == '__main__':\n    pytest.main([__file__])\n"


def test_an_expected_failure_is_reduced_and_its_result_fails_by_hand(place):
    place.write(MARKED, "test_marked.py")
    place.write("[pytest]\naddopts = -qq --tb=no -rN", "pytest.ini")
    place.reduce("-s", "Expecting property", given="test_marked.py::test_known")
    by_hand = place.plain(place.repro)
    assert by_hand.returncode == 1
    assert "Expecting property" in by_hand.stdout + by_hand.stderr


@pytest.mark.parametrize("options", ["-n 2", "--lf --sw -m 'not slow'", "-p no:terminal -p no:cacheprovider"])
def test_the_configuration_hides_no_failure(place, options):
    place.write(MARKED, "test_marked.py")
    place.write(f"[pytest]\naddopts = {options}", "pytest.ini")
    assert "SIGSEGV" in place.reduce("--check", given="test_marked.py::test_crash").stdout
    assert "JSONDecodeError" in place.reduce("--check", "-s", "Expecting", given="test_marked.py::test_known").stdout


def test_a_batch_reads_each_outcome_whatever_the_environment_adds(place):
    crash = "import ctypes, pytest\n@pytest.mark.xfail(run=False)\ndef test_it(): ctypes.string_at(0)\n"
    scripts = {
        "whole": crash,
        "started": crash + STARTS_PYTEST,
        "skipped": SKIPPED + STARTS_PYTEST,
        "partly": SKIPPED + "def test_other(): pass\n",
        "unimportable": "import pytest\npytest.importorskip('no_such_module')\ndef test_it(): pass\n",
        "passing": "def test_it(): pass\n",
    }
    for name, script in scripts.items():
        place.write(script, f"tests/test_{name}.py")
    place.environment["PYTEST_ADDOPTS"] = "-n 2 -qq"
    place.reduce("--check", given="tests")
    summary = place.read("summary.json")
    assert [sorted(each["inputs"]) for each in summary["buckets"]] == [["test_started.py", "test_whole.py"]]
    reasons = {each["input"]: each["reason"] for each in summary["skipped"]}
    assert reasons.pop("test_passing.py") == "passes"
    assert len(reasons) == 3
    assert all("pytest skips 1 test" in reason and "passes" not in reason for reason in reasons.values())


def test_a_configuration_that_pytest_refuses_is_named(place):
    place.write(MARKED, "test_marked.py")
    place.environment["PYTEST_ADDOPTS"] = "--no-such-option"
    assert "unrecognized arguments: --no-such-option" in place.reduce("--check", given="test_marked.py", code=2).stderr


def test_a_failure_that_is_not_expected_goes_first(place):
    place.write(MARKED.replace("ctypes.string_at(0)", "json.loads('[')") + STARTS_PYTEST, "test_marked.py")
    assert "Expecting value" in place.reduce("--check", "-s", "Expecting", given="test_marked.py").stdout
