"""Count the models that run correctly in TVM as they are, and after `reduce --keep-going`."""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.mended_models import ARCHITECTURES, PRETRAINED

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


def run(command: list[str], folder: Path, log: str) -> Cost:
    started, peak = time.monotonic(), 0
    with (folder / log).open("w") as output:
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                return Cost(int(process.wait(_POLL) or 0), time.monotonic() - started, peak)
            peak = max(peak, _held(process))


def measure(script: str, python: str, folder: Path) -> tuple[str, str]:
    """What becomes of one model, and the figures or the failures that go with that."""
    folder.mkdir(parents=True)
    (folder / "model.py").write_text(script)
    if not run([python, "model.py"], folder, "plain.log").code:
        return "runs as it is", ""
    command = [sys.executable, "-m", "reducer", "model.py", "--keep-going", "--python", python, "-o", "out"]
    ours = run(command, folder, "reduce.log")
    if ours.code:
        return "not mended", (folder / "reduce.log").read_text().strip().splitlines()[-1]
    summary = json.loads((folder / "out" / "summary.json").read_text())
    plain = run([python, "out/workaround.py"], folder, "workaround.log") if summary["model"]["runs"] else None
    if plain is None or plain.code:
        remaining = (each["signature"] for each in summary["buckets"] if not each["mended"])
        return "not mended", "; ".join([*remaining, *summary["warnings"]])
    costs = f"{ours.seconds / plain.seconds:.1f} plain runs, {ours.peak_bytes / plain.peak_bytes:.1f} times the memory"
    return "mended", f"{costs}. {' '.join(summary['model']['changes'])}"


def main() -> None:
    scripts = ARCHITECTURES | PRETRAINED
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: the small architectures. Or of: {', '.join(scripts)}")
    parser.add_argument("--python", default=sys.executable, help="one that has TVM, transformers and torchvision")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep every result")
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.names or ARCHITECTURES:
            state, details = measure(scripts[name], options.python, (options.keep or Path(temporary)).resolve() / name)
            counts[state] += 1
            print(f"{name:20}{state:15}{details}", flush=True)
    print(", ".join(f"{state}: {count}" for state, count in counts.items()))


if __name__ == "__main__":
    main()
