"""A result still fails for the input's reason, and so can pass once that is mended."""

import subprocess
import sys

import pytest

# Stands for a library with a bug that the good build lacks, and with a second one that both have.
LIBRARY = """
import os

def run(size, padding):
    if (size > 2 and "good" not in os.environ.get("BUILD", "")) or padding < 2:
        os.abort()
"""


@pytest.fixture
def good(place):
    path = place.temporary / "python"
    path.write_text(f'#!/bin/sh\nBUILD=good exec {sys.executable} "$@"\n')
    path.chmod(0o755)
    (place.temporary / "site").mkdir()
    (place.temporary / "site" / "library.py").write_text(LIBRARY)
    place.environment["PYTHONPATH"] = str(place.temporary / "site")
    return path


def test_a_step_that_the_good_build_does_not_cure_is_undone(place, good):
    place.write("import library\nprint('start')\nlibrary.run(8, 5)\n")
    place.reduce()
    assert subprocess.run([good, "repro.py"], cwd=place.out, env=place.environment).returncode < 0
    assert "has lost a cure" in place.reduce("--good", good).stderr
    assert "print" not in place.repro
    assert subprocess.run([good, "repro.py"], cwd=place.out, env=place.environment).returncode == 0


def test_the_regression_test_of_a_crash_in_a_child_fails_until_it_is_mended(place, good):
    place.write("""
        import subprocess, sys
        print(subprocess.run([sys.executable, "-c", "import library; library.run(8, 5)"], capture_output=True))
    """)
    place.reduce("--good", good)
    for python, code in ((sys.executable, 1), (good, 0)):
        command = [python, "-m", "pytest", "-p", "no:cacheprovider", "test_repro.py"]
        assert subprocess.run(command, cwd=place.out, env=place.environment, capture_output=True).returncode == code


def test_crashes_in_different_functions_of_libc_are_different_failures(place):
    for name, call in {"a": "strlen(0)", "b": "fclose(0)", "c": "puts(0)"}.items():
        place.write(f"import ctypes\nctypes.CDLL(None).{call}\n", f"fuzz/{name}.py")
    place.reduce("--check", given="fuzz")
    assert len(place.read("summary.json")["buckets"]) == 3


def test_a_script_with_no_twin_says_so(place):
    place.write("import os\nprint('start')\nos.abort()\n")
    assert "No small change was found" in place.reduce().stdout
    assert (place.result["twin"], (place.out / "passing.py").exists()) == (None, False)


def test_the_findings_on_a_script_that_does_not_hold_are_dropped(place, good):
    """They begin before the result is verified."""
    place.write("import library\nprint('start')\nlibrary.run(8, 5)\n")
    assert "has lost a cure" in place.reduce("--good", good).stderr
    assert place.result["degraded"] == []
    assert subprocess.run([place.python, "passing.py"], cwd=place.out, env=place.environment).returncode == 0
    assert place.read("passing.py").replace("run(2", "run(3").replace("run(1", "run(3") == place.repro
