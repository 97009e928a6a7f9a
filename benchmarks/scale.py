"""Time `reduce` on very large inputs, by turns with another release, and print a Markdown table."""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import generated, processes
from benchmarks.cases import python_of

_LIMIT = 3600
_INPUTS: dict[str, Callable[[], dict[str, str]]] = {
    "bindings": lambda: {"crash.py": generated.chain(20_000)},
    "primfuncs": lambda: {"crash.py": generated.kernels(200)},
    "lines": lambda: {"crash.py": generated.long_script(5_000)},
    "batch": lambda: {f"case{number}.py": generated.fuzzed(number) for number in range(2_000)},
}


def _measure(command: list[str], scripts: dict[str, str]) -> processes.Measured:
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary, "inputs")).mkdir()
        for name, text in scripts.items():
            (folder / name).write_text(text)
        given = folder if len(scripts) > 1 else folder / next(iter(scripts))
        done = processes.run([*command, given, "--python", python_of("0.27"), "-o", "out"], Path(temporary), _LIMIT)
    if done.code != 0:
        sys.exit(f"{shlex.join(command)} exits with {done.code}:\n{done.output[-2000:]}")
    return done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="INPUT", help=f"default: all of {', '.join(_INPUTS)}")
    parser.add_argument("--against", required=True, metavar="COMMAND", help="the other release's `reduce`")
    options = parser.parse_args()
    if unknown := set(options.names) - set(_INPUTS):
        parser.error(f"there is no input {', '.join(sorted(unknown))}")
    print("| input | seconds | the other's | peak MB | the other's |\n| --- | --- | --- | --- | --- |")
    for name in options.names or _INPUTS:
        scripts = _INPUTS[name]()
        ours = _measure([sys.executable, "-m", "reducer"], scripts)
        other = _measure(shlex.split(options.against), scripts)
        cells = (name, round(ours.seconds), round(other.seconds), ours.peak_bytes >> 20, other.peak_bytes >> 20)
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
