"""A reduction that is interrupted at any stage, and resumed, ends as an unbroken one does."""

import json
import shutil
import sys

import pytest
from support.commands import ROOT, SEGFAULT

# The good build lacks the first bug. Both have the second, which a smaller padding reaches.
LIBRARY = """
import os

def run(size, padding):
    if (size > 2 and "good" not in os.environ.get("BUILD", "")) or padding < 2:
        os.abort()
"""
INTERRUPTING = """
import importlib, itertools
module = importlib.import_module("reducer.{module}")
stage, calls = getattr(module, "{name}"), itertools.count(1)
def interrupted(*arguments, **more):
    if next(calls) == {call}:
        raise KeyboardInterrupt
    return stage(*arguments, **more)
setattr(module, "{name}", interrupted)
"""
STAGES = {
    "observing": ("pipeline.reduction", "observe", 1),
    "flattening": ("pipeline.reduction", "flatten", 1),
    "the first search": ("search.shrinking", "accept", 2),
    "verifying": ("pipeline.reduction", "verify", 1),
    "going back": ("pipeline.drift", "roll_back", 1),
    "the search after going back": ("pipeline.verify", "reduce", 1),
    "delivering": ("pipeline.reduction", "deliver", 1),
    "the reports": ("report.files", "write", 1),
}


def ending(place):
    """Return the result and its criterion. What a run printed holds the addresses and paths of that run."""
    criterion = place.read(".resume/state.json")["criterion"]
    del criterion["signature"]["details"]
    return place.repro, criterion, place.result["status"]


def test_every_stage_resumes_to_the_same_criterion_and_result(place):
    good = place.write(f'#!/bin/sh\nBUILD=good exec {sys.executable} "$@"\n', "../good/python")
    good.chmod(0o755)
    place.environment["PYTHONPATH"] = str(place.write(LIBRARY, "../site/library.py").parent)
    place.write("import library\nprint('start')\nsize = 8\nlibrary.run(size, 5)\n")
    usual = place.command
    place.reduce("--good", good)
    unbroken = ending(place)
    assert {"kind": "PassesOnGoodBuild"} in unbroken[1]["requirements"]
    for stage, (module, name, call) in STAGES.items():
        shutil.rmtree(place.out)
        place.patch(INTERRUPTING.format(module=module, name=name, call=call))
        place.reduce("--good", good, code=130)
        place.command = usual
        place.reduce("--good", good, "--resume")
        assert ending(place) == unbroken, stage


@pytest.mark.parametrize(
    ("ending", "runs", "note"),
    [
        ("Stopped after 40 rounds.", False, "Stopped after 40 rounds."),
        ("", True, "was not checked"),  # 856ec8a checked less, so the script is run again
        (None, False, "was not checked"),
    ],
)
def test_keep_going_resumes_from_the_state_of_856ec8a(place, ending, runs, note):
    place.write(SEGFAULT)
    place.reduce("--keep-going")
    older = json.loads((ROOT / "tests/fixtures/format-1/856ec8a/single/out/.resume/state.json").read_text())
    bucket = {"folder": "buckets/01-SIGABRT", "signature": older["signature"], "cause": None, "origin": []}
    bucket |= {"mended": "Print it.", "places": 0, "finished": True}
    state = {"format": 1, "text": "print(0)\n", "changes": ["Print it."], "importer": "", "runs": runs}
    place.write(json.dumps({**state, "ending": ending, "buckets": [bucket]}), "out/.resume/mended.json")
    place.reduce("--keep-going", "--resume")
    summary = place.read("summary.json")
    assert [each["failure"]["name"] for each in summary["buckets"]] == ["SIGABRT"]
    assert (summary["model"]["runs"], summary["model"]["script"]) == (False, "partial_workaround.py")
    assert place.read("partial_workaround.py") == "print(0)\n"
    assert note in place.read(".resume/mended.json")["ending"]
