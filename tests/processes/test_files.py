"""The reducer's own code changes nothing outside the output folder, and delivers only what the result reads."""

import marshal
import os
import random
import subprocess

import pytest
from support.commands import NOISY_SEGFAULT, SEGFAULT, WITHOUT_OVERLAYS

CRASHING_CODE = marshal.dumps(compile(SEGFAULT, "step", "exec"))  # no edit can do without the file that holds this
NAMES = ["data", "Data", "models", "buckets", "index.html", "w.bin", "W.BIN", "a b", "previous-1"]


def loading(path):
    return f"import marshal\nprint('loading')\nexec(marshal.load(open({str(path)!r}, 'rb')))\n"


def crashes_where_delivered(place, out=None):
    return subprocess.run([place.python, "repro.py"], cwd=out or place.out).returncode == -11


def snapshot(top, but):
    found = {}
    for root, folders, files in os.walk(top):
        folders[:] = [name for name in folders if os.path.join(root, name) not in but]
        for path in (os.path.join(root, name) for name in (*folders, *files)):
            status = os.lstat(path)
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            found[path] = (status.st_mode, status.st_ino, None if is_folder else (status.st_mtime_ns, status.st_size))
    return found


def random_tree(rng, work, elsewhere):
    """Returns the folders as a script in `work` spells them."""
    elsewhere.mkdir()
    folders = [work]
    for number in range(10):
        path = rng.choice(folders) / rng.choice(NAMES)
        if os.path.lexists(path):
            continue
        kind = rng.choice(["folder", "file", "link", "relative link", "dangling link"])
        target = elsewhere / str(number)
        target.mkdir()
        if kind == "folder":
            path.mkdir()
        elif kind == "file":
            path.write_text("the user's")
        elif kind == "relative link":
            path.symlink_to(os.path.relpath(target, path.parent.resolve()))
        else:
            path.symlink_to(target / "gone" if kind == "dangling link" else target)
        if path.is_dir():
            folders.append(path)
    return [folder.relative_to(work) for folder in folders]


@pytest.mark.parametrize("overlays", [True, False])
@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(each, marks=pytest.mark.exhaustive) for each in (3, 4, 5))])
def test_nothing_outside_the_output_folder_changes(place, tmp_path, seed, overlays):
    rng = random.Random(seed)
    folders = random_tree(rng, place.folder, tmp_path / "elsewhere")
    weights, step = rng.choice(folders) / "weights.dat", rng.choice(folders) / "step.bin"
    model = rng.choice(["model.onnx", "model.ONNX", "Model.Onnx"])
    place.write(b"\n\x08location\x12" + bytes([len(str(weights))]) + bytes(weights), model)
    place.write("weights", weights)
    place.write(CRASHING_CODE, step)
    place.write(f"open({model!r}, 'rb').read()\n{loading(step)}")
    out = place.folder / rng.choice(folders) / rng.choice(["out", "out/nested"])
    top = out if out.name == "out" else out.parent
    if not overlays:
        place.patch(WITHOUT_OVERLAYS)
    spared = {str(top.resolve()), str(place.temporary)}
    before = snapshot(tmp_path, spared)
    for _ in range(2):  # the second run moves the first one's results
        place.reduce("-o", out)
    assert snapshot(tmp_path, spared) == before
    assert crashes_where_delivered(place, out)
    assert not list(out.rglob("weights.dat"))


def test_the_current_folder_as_output_keeps_the_users_files_in_their_places(place):
    place.write(NOISY_SEGFAULT)
    mine = [place.write("mine", name) for name in ("index.html", "summary.json", "buckets/a")]
    for _ in range(2):
        place.reduce("-o", ".")
    mine.append(place.write("mine", "other/issue.md"))
    assert "issue.md is not of our writing" in place.reduce("-o", "other", code=2).stderr
    assert [each.read_text() for each in mine] == ["mine"] * 4


def test_a_link_in_the_output_folder_is_not_written_through(place, tmp_path):
    place.write(NOISY_SEGFAULT)
    place.reduce()
    (mine := tmp_path / "mine").write_text("mine")
    for name in ("issue.md", ".resume/draft"):
        (place.out / name).unlink(missing_ok=True)
        (place.out / name).symlink_to(mine)
    place.reduce("--resume")
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    "script",
    [
        loading("models/deep/step.bin"),
        "import marshal, subprocess\nexec(marshal.loads(subprocess.check_output(['cat', 'models/deep/step.bin'])))",
    ],
    ids=["python", "native"],
)
@pytest.mark.parametrize("out", ["out", "models/out"])
def test_only_the_files_that_the_result_reads_are_delivered(place, script, out):
    place.write(CRASHING_CODE, "models/deep/step.bin")
    for name in ("models/private.bin", "models/deep/private.bin", "marshal/private.bin"):
        place.write("unrelated", name)
    place.write(script)
    place.reduce("-o", out)
    assert crashes_where_delivered(place, place.folder / out)
    assert not list((place.folder / out).rglob("private.bin"))


def test_a_needed_file_is_copied_to_where_the_result_looks_for_it(place):
    place.write(CRASHING_CODE, "tests/step.bin")
    place.write(loading("tests/step.bin"), "tests/crash.py")
    place.reduce(given="tests/crash.py")
    assert crashes_where_delivered(place)


def test_a_needed_file_with_the_name_of_an_output_is_refused_as_that(place):
    needed = place.write(CRASHING_CODE, "result.json")
    place.write(loading("result.json"))
    assert "reads result.json, and one of our outputs has that name" in place.reduce(code=2).stderr
    assert needed.read_bytes() == CRASHING_CODE


def test_a_result_that_fails_only_in_the_inputs_place_says_so(place):
    place.write(CRASHING_CODE, "../step.bin")
    place.write(loading("../step.bin"))
    place.reduce(degraded=["copying the files that it needs"])
    assert "only in the place of the input" in place.result["degraded"][0]["why"]


def test_a_file_of_an_earlier_run_that_the_input_reads_stays_in_its_place(place):
    place.write(CRASHING_CODE, "first/data/step.bin")
    place.write(
        "import marshal, os\nexec(marshal.load(open(os.path.dirname(__file__) + '/data/step.bin', 'rb')))",
        "first/crash.py",
    )
    place.reduce("-o", ".", given="first/crash.py")
    refusals = {
        "open('data/step.bin', 'rb').read()": "The input opens",
        "subprocess.check_output(['cat', 'data/step.bin'])": "only with the files that an earlier run left",
    }
    for reading, refusal in refusals.items():
        place.write(f"import marshal, subprocess\nexec(marshal.loads({reading}))")
        before = snapshot(place.folder, ())
        assert refusal in place.reduce("-o", ".", code=2).stderr
        assert snapshot(place.folder, ()) == before
    assert "would replace the input" in place.reduce("-o", ".", given="repro.py", code=2).stderr
    assert "An input may read" in place.reduce("-o", ".", given="first", code=2).stderr
    assert snapshot(place.folder, ()) == before
    place.reduce("-o", ".", given="first/crash.py")
    assert (place.folder / "previous-1" / "data" / "step.bin").read_bytes() == CRASHING_CODE
