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
