"""--known and --recheck, with a library of the test's own in the place of TVM."""

import hashlib
import json
import shutil

import pytest
from support.commands import NOISY_SEGFAULT, ROOT, SEGFAULT

ABORT = "import os\nprint(1)\nos.abort()\n"
ELSEWHERE = "import faulthandler\nfaulthandler._read_null()\n"
KERNELS = """
import ctypes
import os


def read(size):
    if size == 3:
        {read}


def write(size):
    if size == 3:
        {write}


def copy(size):
    if size == 3:
        {copy}


def {move}(size):
    if size == 3:
        os.kill(os.getpid(), 7)
"""


def by_input(place, key):
    return {name: bucket[key] for bucket in place.read("summary.json")["buckets"] for name in bucket["inputs"]}


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def reduced_earlier(place, given):
    place.reduce(given=given)
    (place.folder / "earlier").mkdir()
    return place.out.rename(place.folder / "earlier" / "monday")


def test_a_known_bug_is_named_and_a_new_one_is_reduced_and_shown_first(place):
    place.write(NOISY_SEGFAULT, "old/a.py")
    earlier = reduced_earlier(place, "old")
    before = digests(earlier)
    for name, text in {"a.py": SEGFAULT, "b.py": f"print(2)\n{SEGFAULT}", "c.py": ABORT}.items():
        place.write(text, f"fuzz/{name}")
    shown = place.reduce("--known", "earlier", given="fuzz").stdout
    (home,) = earlier.glob("buckets/*")
    assert by_input(place, "known") == {"a.py": str(home), "b.py": str(home), "c.py": None}
    assert [each.name for each in place.out.glob("buckets/*")] == ["02-SIGABRT"]
    assert (place.out / by_input(place, "repro")["a.py"]).samefile(home / "repro.py")
    for text in (shown, place.read("index.html")):
        assert text.index("Crashes") < text.index("Known")
    assert digests(earlier) == before


def test_one_input_is_reduced_only_if_it_is_new(place):
    place.write(NOISY_SEGFAULT)
    earlier = reduced_earlier(place, "crash.py")
    place.write(SEGFAULT, "again.py")
    assert "known bug" in place.reduce("--known", "earlier", given="again.py").stdout
    assert (place.result["status"], place.result["known"]) == ("known", str(earlier))
    place.write(ELSEWHERE, "new.py")
    place.reduce("--known", "earlier", given="new.py")
    assert (place.result["status"], place.result["known"]) == ("reduced", None)


def test_a_damaged_or_later_folder_is_named_and_stops_nothing(place):
    place.write('{"format": 1, "status": "redu', "earlier/cut/result.json")
    place.write(json.dumps({"format": 2}), "earlier/later/result.json")
    place.write(json.dumps({"format": 1, "buckets": [3]}), "earlier/odd/summary.json")
    place.write(SEGFAULT, "fuzz/a.py")
    place.reduce("--known", "earlier", "--check", given="fuzz")
    cut, later, odd, none = place.read("summary.json")["warnings"]
    assert ("cut/result.json" in cut, "damaged" in cut, "format 2" in later, "odd/" in odd) == (True,) * 4
    assert "no finished result" in none
    assert by_input(place, "known") == {"a.py": None}
    assert "no such folder" in place.reduce("--known", "missing", given="fuzz", code=2).stderr
    assert "no result in it" in place.reduce("--recheck", given="earlier", code=2).stderr


def test_a_recheck_tells_failing_from_fixed_from_other_from_stale(place):
    crashes = {"read": "ctypes.string_at(0)", "write": "os.abort()", "copy": "os.kill(os.getpid(), 8)", "move": "move"}
    place.environment["PYTHONPATH"] = str(place.write(KERNELS.format(**crashes), "site/kernels.py").parent)
    for name in crashes:
        place.write(f"import kernels\nprint(1)\nkernels.{name}(3)\n", f"fuzz/{name}.py")
    earlier = reduced_earlier(place, "fuzz")
    before = digests(earlier)
    place.write(KERNELS.format(**crashes | {"write": "pass", "copy": "os.abort()", "move": "shift"}), "site/kernels.py")
    place.reduce("--recheck", given="earlier/monday")
    assert by_input(place, "state") == {"read.py": "fails", "write.py": "fixed", "copy.py": "other", "move.py": "stale"}
    assert digests(earlier) == before
    # The fixed bug comes back, and is then new. The one that never went is known.
    place.out.rename(place.folder / "earlier.rechecked")
    place.write(KERNELS.format(**crashes), "site/kernels.py")
    place.reduce("--known", "earlier", "--check", given="fuzz")
    assert [bool(by_input(place, "known")[name]) for name in ("read.py", "write.py")] == [True, False]
    assert "apart from it" in place.reduce("--recheck", "-o", "earlier/again", given="earlier", code=2).stderr


def test_a_recheck_adds_no_build_to_a_repro_that_only_defines_a_module(place):
    place.write(SEGFAULT, "fuzz/a.py")
    earlier = reduced_earlier(place, "fuzz")
    (repro,) = earlier.rglob("buckets/*/repro.py")
    repro.write_text("from dialects import I\n\n\n@I.ir_module\nclass Module:\n    pass\n")
    place.environment["PYTHONPATH"] = str(place.write("class I:\n    ir_module = id", "site/dialects.py").parent)
    place.reduce("--recheck", given="earlier/monday")
    assert by_input(place, "state") == {"a.py": "fixed"}
    # The same pass of an unfinished result shows nothing.
    result = repro.with_name("result.json")
    result.write_text(json.dumps({**json.loads(result.read_text()), "status": "interrupted", "verified": False}))
    assert "not finished" in place.reduce("--recheck", given="earlier/monday", code=1).stderr


@pytest.mark.parametrize("release", ["6c84b3a", "f236e8c", "856ec8a"])
def test_the_folders_of_earlier_releases_are_known_and_rechecked(place, release):
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / release / "finished", place.folder / "earlier")
    place.write(ABORT, "fuzz/a.py")
    place.write(ELSEWHERE, "fuzz/b.py")
    place.reduce("--known", "earlier", "--check", given="fuzz")
    assert by_input(place, "known") == {"a.py": str(place.folder / "earlier" / "buckets" / "01-SIGABRT"), "b.py": None}
    place.reduce("--recheck", given="earlier")
    assert by_input(place, "state") == {"a.py": "fails", "b.py": "fails"}


def test_each_folder_with_a_source_file_is_one_finding(place):
    for number, text in enumerate([SEGFAULT, ABORT, SEGFAULT]):
        place.write(text, f"fuzz/case-{number}/source.py")
        place.write("Segmentation fault", f"fuzz/case-{number}/stderr.log")
    place.reduce("--check", given="fuzz")
    found = [bucket["inputs"] for bucket in place.read("summary.json")["buckets"]]
    assert found == [["case-0/source.py", "case-2/source.py"], ["case-1/source.py"]]
