"""Plant random faulty lines in a copy of TVM's Python, and count how often `reduce` names their function first."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.mutations import Mutation
from benchmarks.planted_models import MODELS

_LOCATE = "import importlib.util; print(importlib.util.find_spec('tvm').submodule_search_locations[0])"


def installed(python: str) -> Path:
    return Path(subprocess.check_output([python, "-c", _LOCATE], text=True).strip())


def drawn(python: str, seed: int, count: int) -> list[Mutation]:
    command = [python, "-m", "benchmarks.mutations", str(seed), str(count)]
    printed = subprocess.check_output(command, cwd=Path(__file__).parent.parent, text=True)
    return [Mutation(**json.loads(line)) for line in printed.splitlines() if line.startswith("{")]


def plant(package: Path, tree: Path, fault: Mutation) -> Path:
    """Makes a tree as a build from source has it, of links to all but the one file. Returns its `python/`."""
    real, copy = package, tree / "python" / "tvm"
    (tree / "build").mkdir(parents=True)
    (tree / "build" / "lib").symlink_to(package / "lib")
    for part in Path(fault.file).parts:
        copy.mkdir(parents=True)
        for entry in real.iterdir():
            if entry.name not in (part, "__pycache__", "lib"):
                (copy / entry.name).symlink_to(entry)
        real, copy = real / part, copy / part
    copy.write_text(fault.applied_to(real.read_text()))
    return tree / "python"


def rank(fault: Mutation, python: str, folder: Path) -> tuple[int, str]:
    """Of the planted function among the places, from 1; 0 where it is not there. And the first place."""
    path = plant(installed(python), folder / "tree", fault)
    (folder / "model").mkdir()
    (folder / "model" / "crash.py").write_text(MODELS[fault.model])
    command = [sys.executable, "-m", "reducer", "model/crash.py", "-q", "--python", python, "-o", "out"]
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "PYTHONPATH": str(path)}, capture_output=True, check=False
    )
    if done.returncode:
        return 0, f"not reduced: {done.stderr.decode().strip()[-200:]}"
    places = (json.loads((folder / "out" / "result.json").read_text())["cause"] or {}).get("places", [])
    found = [(each["file"], each["function"]) for each in places]
    wanted = (f"python/tvm/{fault.file}", fault.function)
    return found.index(wanted) + 1 if wanted in found else 0, str(found[0][1] or found[0][0]) if found else "no place"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=30, help="faults to draw")
    parser.add_argument("--python", default=sys.executable, help="one that has TVM 0.27, torch and onnx")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep every result")
    options = parser.parse_args()
    ranks = []
    with tempfile.TemporaryDirectory() as temporary:
        for number, fault in enumerate(drawn(options.python, options.seed, options.count)):
            found, first = rank(fault, options.python, (options.keep or Path(temporary)).resolve() / str(number))
            ranks.append(found)
            where = f"{fault.file}:{fault.line}"
            print(f"{number:2} {where:62} {fault.function:44} {found or '-'} {first if found != 1 else ''}", flush=True)
    print(f"Of {len(ranks)}: first {ranks.count(1)}, among the first three {sum(0 < each <= 3 for each in ranks)}")


if __name__ == "__main__":
    main()
