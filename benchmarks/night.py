"""Reduce a night of fuzzing that is drawn by seed, and compare what is reported with what really happens."""

from __future__ import annotations

import argparse
import collections
import json
import random
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import fuzzed_scripts

_ROOT = Path(__file__).parent.parent


def draw(folder: Path, python: str, seed: int, models: int, scripts: int) -> dict[str, str]:
    """Return the true outcome of each input."""
    command = [python, "-W", "ignore", "-m", "benchmarks.fuzzed_models", str(folder), str(seed), str(models)]
    subprocess.run(command, cwd=_ROOT, check=True, stdout=subprocess.DEVNULL)
    chooser = random.Random(seed)
    for number in range(scripts):
        (folder / f"passes-{number:02}.py").write_text(fuzzed_scripts.script(chooser))
    printed = subprocess.check_output([python, "-m", "benchmarks.true_outcomes", str(folder)], cwd=_ROOT, text=True)
    return dict(json.loads(printed.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the inputs and the results")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--python", default=sys.executable, help="one that has TVM, onnxruntime and NNSmith")
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--scripts", type=int, default=60)
    options = parser.parse_args()
    inputs, output = options.folder.resolve() / "inputs", options.folder.resolve() / "out"
    inputs.mkdir(parents=True)
    truth = draw(inputs, options.python, options.seed, options.models, options.scripts)
    (options.folder / "truth.json").write_text(json.dumps(truth, indent=1))
    print("In TVM:", dict(collections.Counter(truth.values())), flush=True)

    started = time.monotonic()
    command = [sys.executable, "-m", "reducer", str(inputs), "-q", "--python", options.python, "-o", str(output)]
    subprocess.run(command, check=True)
    minutes, buckets = (time.monotonic() - started) / 60, json.loads((output / "summary.json").read_text())["buckets"]
    for each in buckets:
        state, title = "ready" if each["ready"] else "not ready", each["title"] or each["signature"]
        print(f"{each['number']:3} {each['class']:16}{len(each['inputs']):3} {state:10}{title}")
    reported = {name for each in buckets for name in each["inputs"]}
    print(
        "Missed:", [name for name, ending in truth.items() if ending in ("fails", "differs") and name not in reported]
    )
    print("Accused:", [name for name in reported if truth[name] == "right"])
    print(f"{len(reported)} inputs in {len(buckets)} buckets, in {minutes:.1f} minutes")


if __name__ == "__main__":
    main()
