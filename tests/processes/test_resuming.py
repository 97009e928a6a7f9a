"""A reduction that is interrupted at any stage, and resumed, ends as an unbroken one does."""

import shutil
import sys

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
