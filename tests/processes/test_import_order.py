"""A crash that depends on the order of imports loads its slow libraries once, and keeps each import that it needs."""

import pytest

HEAVY = """
import os
with open(os.environ["LOADS"], "a") as log:
    log.write("x")
"""
# Like TVM, it loads a slow library and then crashes, but only after the script's own module and `plugin`.
COMPILER = """
import os, sys
import heavy
if "helper" in sys.modules and "plugin" in sys.modules:
    os.abort()
"""


@pytest.fixture
def loads(place):
    (site := place.temporary / "site").mkdir()
    for name, text in {"heavy": HEAVY, "compiler": COMPILER, "plugin": "", "spare": ""}.items():
        (site / f"{name}.py").write_text(text)
    (log := place.temporary / "loads").touch()
    place.environment |= {"PYTHONPATH": str(site), "LOADS": str(log)}
    place.write("", "helper.py")
    return log


def test_candidates_share_the_imports_that_finished(place, loads):
    steps = "".join(f"total += {number}\n" for number in range(20))
    place.write(f"import spare\nimport plugin\nimport helper\ntotal = 0\n{steps}if total:\n    import compiler\n")
    done = place.reduce("--allow-write", loads, "--skip", "model")
    assert "The order of imports matters" in done.stderr
    assert "going back" not in done.stderr
    assert [line for line in place.repro.splitlines() if line] == ["import plugin", "import helper", "import compiler"]
    assert not place.result["forked"]
    assert len(loads.read_text()) < place.result["runs"] / 2
    place.assert_nothing_is_left()


def test_a_crash_that_any_head_start_hides_gets_fresh_processes(place, loads):
    (loads.parent / "site" / "heavy.py").write_text("import sys\nis_late = 'helper' in sys.modules\n")
    (loads.parent / "site" / "compiler.py").write_text("import os, heavy\nif heavy.is_late:\n    os.abort()\n")
    place.write("import spare\nimport helper\nprint('start')\nimport compiler\n")
    place.reduce()
    assert place.repro == "import helper\nimport compiler\n"
