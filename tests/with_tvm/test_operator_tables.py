"""Each entry of each table of operators agrees with another implementation, on seeded calls."""

import json
import subprocess
import sys

import pytest
from support.commands import ROOT


@pytest.mark.parametrize(
    ("script", "seeds", "least_entries"), [("relax_calls", 6, 100), ("onnx_nodes", 40, 80), ("intrinsics", 4, 50)]
)
def test_each_entry_agrees(script, seeds, least_entries):
    command = [sys.executable, "-m", f"support.tables.{script}", "0", str(seeds)]
    summary = json.loads(subprocess.check_output(command, cwd=ROOT / "tests", text=True).splitlines()[-1])
    assert summary["disagreements"] == []
    assert summary["never compared"] == []
    assert summary["entries"] >= least_entries  # or else the search for entries has stopped finding them
    assert summary["refused"] < summary["agreed"] / 10
