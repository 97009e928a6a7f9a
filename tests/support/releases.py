"""Interpreters that have TVM. A missing one is a failure, never a skip."""

import functools
import subprocess
import sys

from support.commands import ROOT

SAMPLES = ROOT / "samples"


@functools.cache
def python_with(release):
    if release == "0.27":  # what scripts/setup installs
        return sys.executable
    return subprocess.check_output([ROOT / "scripts" / "tvm-python", release], text=True).strip()
