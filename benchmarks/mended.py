"""Measure what it costs to get `workaround.py` for models with real weights."""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.mended_models import PRETRAINED

_POLL = 0.5  # seconds


@dataclass(frozen=True)
class Cost:
    code: int
    seconds: float
    peak_bytes: int  # of all its processes together, with each shared page counted once


def _held(process: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total


def run(command: list[str], folder: Path, log: str, until: str = "") -> Cost:
    """Run a command to its end, or interrupt it once it has written the file `until`."""
    started, peak = time.monotonic(), 0
    with (folder / log).open("w") as output:
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                return Cost(int(process.wait(_POLL) or 0), time.monotonic() - started, peak)
            peak = max(peak, _held(process))
            if until and (folder / until).exists():
                cost = Cost(0, time.monotonic() - started, peak)
                process.terminate()
                process.wait()
                return cost


def measure(script: str, python: str, folder: Path) -> tuple[str, str]:
    """What becomes of one model, and the figures or the failures that go with that."""
    folder.mkdir(parents=True)
    (folder / "model.py").write_text(script)
    command = [sys.executable, "-m", "reducer", "model.py", "--keep-going", "--python", python, "-o", "out"]
    ours = run(command, folder, "reduce.log", until="out/workaround.py")
    if not (folder / "out" / "workaround.py").exists():
        return "not mended", (folder / "reduce.log").read_text().strip().splitlines()[-1]
    plain = run([python, "out/workaround.py"], folder, "workaround.log")
    costs = f"{ours.seconds / plain.seconds:.1f} plain runs, {ours.peak_bytes / plain.peak_bytes:.1f} times the memory"
    changes = json.loads((folder / "out" / "summary.json").read_text())["model"]["changes"]
    return "WRONG" if plain.code else "mended", f"{costs}. {' '.join(changes)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(PRETRAINED)}")
    parser.add_argument("--python", default=sys.executable, help="one that has TVM and transformers")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep every result")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.names or PRETRAINED:
            folder = (options.keep or Path(temporary)).resolve() / name
            state, details = measure(PRETRAINED[name], options.python, folder)
            print(f"{name:20}{state:15}{details}", flush=True)


if __name__ == "__main__":
    main()
