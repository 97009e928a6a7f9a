"""Programs keep working, and stored data keeps opening."""

import inspect
import json
import shutil
import subprocess
import sys

import pytest
from support.commands import ROOT, SEGFAULT, lines

import reducer

OPTIONS = """-s --signature -o --output --python -j --jobs --timeout --budget --memory --check --resume --only --skip
    --target --test --also-on --allow-write --all --scheduler --json -q --quiet -v --verbose --version -h --help"""
RESULT_KEYS = """format status verified input signature repro repro_pass no_repro_pass_because needs arguments sizes
    runs seconds plain_seconds forked reproduces environment ill_formed_after controls irrelevant_options also_on
    other_failures"""
SIGNATURE_KEYS = "summary kind name pass native_frames python_frames message"
SIZE_KEYS = "lines tokens model_operators ir_functions ir_bindings config_keys disabled_passes passes"
BUCKET_KEYS = "signature inputs repro failure error lacking repros"
ABORT = ["import os", "os.abort()"]


def test_the_released_options_remain():
    shown = subprocess.check_output([sys.executable, "-m", "reducer", "--help"], text=True)
    assert set(OPTIONS.split()) <= set(shown.replace(",", " ").split())


def test_the_released_names_remain():
    assert {"BadInputError", "NothingToReduceError", "ReduceError", "Reduced", "reduce_file"} <= set(reducer.__all__)
    parameters = inspect.signature(reducer.reduce_file).parameters
    assert {"path", "signature", "output", "python", "jobs", "timeout", "budget", "arguments"} <= parameters.keys()
    fields = inspect.signature(reducer.Reduced).parameters
    assert {
        "script",
        "signature",
        "folder",
        "finished",
        "tokens_before",
        "tokens_after",
        "runs",
        "seconds",
    } <= fields.keys()


def test_the_released_keys_remain(place):
    place.write(SEGFAULT, "fuzz/a.py")
    place.reduce(given="fuzz")
    summary = place.read("summary.json")
    (bucket,) = summary["buckets"]
    result = place.read(bucket["repro"].replace("repro.py", "result.json"))
    for keys, found in [
        ("format buckets skipped warnings", summary),
        (BUCKET_KEYS, bucket),
        (RESULT_KEYS, result),
        (SIGNATURE_KEYS, result["signature"]),
        (SIZE_KEYS, result["sizes"]["after"]),
    ]:
        assert set(keys.split()) <= found.keys()


@pytest.fixture(params=["6c84b3a", "f236e8c", "856ec8a"])
def released(place, request):
    """Folders that the release of that commit was interrupted in. Only their paths have been replaced."""

    def unpack(name):
        shutil.copytree(
            ROOT / "tests" / "fixtures" / "format-1" / request.param / name, place.folder, dirs_exist_ok=True
        )
        for path in place.out.rglob(".resume/*.json"):
            path.write_text(path.read_text().replace('"PYTHON"', json.dumps(str(place.python))))
        return place

    return unpack


def test_a_reduction_of_format_1_goes_on_where_it_stopped(released):
    place = released("single")
    saved = place.read(".resume/state.json")
    assert place.result["status"] == "interrupted"
    assert "resume: " in place.reduce("--resume", "-v").stderr
    assert lines(place.repro) == ABORT
    assert place.result["runs"] > saved["runs"]
    assert place.read(".resume/state.json")["history"][: len(saved["history"])] == saved["history"]


def test_a_batch_of_format_1_goes_on_where_it_stopped(released):
    place = released("batch")
    triaged = place.read(".resume/batch.log")
    place.reduce("--resume", given="fuzz")
    (bucket,) = place.read("summary.json")["buckets"]
    assert (bucket["inputs"], lines(place.read(bucket["repro"]))) == (["a.py", "b.py"], ABORT)
    assert place.read(".resume/batch.log").removeprefix(triaged).count("\n") == 1
