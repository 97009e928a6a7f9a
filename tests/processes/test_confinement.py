"""Candidates damage nothing. Every folder at risk here is one that the test makes."""

import ctypes

import pytest
from support.commands import SEGFAULT

from reducer.inputs import reading
from reducer.options import Options
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner

HAS_LANDLOCK = ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) >= 2


@pytest.fixture
def base(tmp_path):
    (tmp_path / "base" / "cache").mkdir(parents=True)
    (tmp_path / "base" / "thesis.txt").write_text("years of work")
    return tmp_path / "base"


@pytest.fixture
def runner(place):
    with Interpreter(str(place.python), 1, ()) as interpreter:
        yield Runner(interpreter, reading.read(place.write(SEGFAULT)), Options(str(place.python)))


def test_shrinking_a_path_does_not_remove_its_parent(place, base):
    place.write(f"""
        import ctypes, os, shutil
        base = {str(base)!r}
        ctypes.string_at(shutil.rmtree(base + "/cache", ignore_errors=True) or os.path.exists(base + "/cache"))
    """)
    place.reduce()
    assert (base / "thesis.txt").read_text() == "years of work"


@pytest.mark.parametrize("mode", ["fork", "fresh"])
@pytest.mark.parametrize(
    "damage",
    [
        "shutil.rmtree(base)",
        "open(thesis, 'w')",
        "os.remove(thesis)",
        "os.rename(thesis, 'x')",
        "os.truncate(thesis, 0)",
    ],
)
def test_python_may_not_write_elsewhere(runner, base, mode, damage):
    script = f"import os, shutil\nbase = {str(base)!r}\nthesis = base + '/thesis.txt'\nopen('mine', 'w')\n{damage}"
    assert runner.run(script, mode, timeout=30).failures[0].name == "PermissionError"
    assert (base / "thesis.txt").read_text() == "years of work"


@pytest.mark.skipif(not HAS_LANDLOCK, reason="this kernel has no Landlock, so only Python code is confined")
def test_a_subprocess_may_not_write_elsewhere(runner, base):
    assert runner.run(f"import subprocess\nsubprocess.run(['rm', '-r', {str(base)!r}], check=True)", timeout=30).code
    assert (base / "thesis.txt").exists()


def test_a_candidate_may_write_where_the_input_did(place, base):
    place.write(f"import ctypes\nprint(1)\nctypes.string_at(open({str(base / 'log')!r}, 'w').write(''))")
    place.reduce()
    assert "print" not in place.repro
    assert sorted(each.name for each in base.iterdir()) == ["cache", "log", "thesis.txt"]


def test_a_file_beside_the_script_is_not_overwritten(place):
    notes = place.write("mine", "notes.txt")
    place.write("import ctypes\nname = 'notes.txt' + '.bak'\nctypes.string_at(open(name, 'w').write(''))")
    place.reduce()
    assert notes.read_text() == "mine"
