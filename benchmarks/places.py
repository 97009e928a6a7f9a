"""Plant one faulty line at a time in a copy of TVM's Python, and count how often `reduce` names its function first."""

from __future__ import annotations

import argparse
import ast
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.planted_lines import FAULTS, Fault

_LOCATE = "import importlib.util; print(importlib.util.find_spec('tvm').submodule_search_locations[0])"


def installed(python: str) -> Path:
    return Path(subprocess.check_output([python, "-c", _LOCATE], text=True).strip())


def planted(source: str, fault: Fault) -> str:
    scope: ast.AST = ast.parse(source)
    for name in fault.function.split("."):
        scope = next(each for each in ast.iter_child_nodes(scope) if getattr(each, "name", "") == name)
    assert isinstance(scope, ast.FunctionDef)
    lines = source.split("\n")
    body = range(scope.body[bool(ast.get_docstring(scope))].lineno - 1, scope.end_lineno or 0)
    index = next(index for index in body if fault.old in lines[index])
    lines[index] = lines[index].replace(fault.old, fault.new, 1)
    return "\n".join(lines)


def plant(package: Path, tree: Path, fault: Fault) -> Path:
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
    copy.write_text(planted(real.read_text(), fault))
    return tree / "python"


def rank(fault: Fault, python: str, folder: Path) -> tuple[int, str]:
    """Of the planted function among the places, from 1; 0 where it is not there. And the first place."""
    path = plant(installed(python), folder / "tree", fault)
    (folder / "model").mkdir()
    (folder / "model" / "crash.py").write_text(fault.script)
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
    parser.add_argument("numbers", nargs="*", type=int, help="of the faults; default: all")
    parser.add_argument("--python", default=sys.executable, help="one that has TVM 0.27, torch and onnx")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep every result")
    options = parser.parse_args()
    ranks = []
    with tempfile.TemporaryDirectory() as temporary:
        for number in options.numbers or range(len(FAULTS)):
            fault, folder = FAULTS[number], (options.keep or Path(temporary)).resolve() / str(number)
            found, first = rank(fault, options.python, folder)
            ranks.append(found)
            print(
                f"{number:2} {fault.file:58} {fault.function:44} {found or '-'} {first if found != 1 else ''}",
                flush=True,
            )
    print(f"Of {len(ranks)}: first {ranks.count(1)}, among the first three {sum(0 < each <= 3 for each in ranks)}")


if __name__ == "__main__":
    main()
