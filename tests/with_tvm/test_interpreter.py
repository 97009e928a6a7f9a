"""The interpreter agrees with LLVM bit for bit, wherever it gives a defined answer."""

import json
import subprocess
import sys

from support.commands import ROOT


def test_generated_functions():
    script = ROOT / "tests" / "support" / "differential.py"
    outcomes = json.loads(subprocess.check_output([sys.executable, script, "0", "200"], text=True).splitlines()[-1])
    assert [each for each in outcomes if each not in ("agrees", "undefined")] == []
    assert outcomes.count("agrees") > 120
