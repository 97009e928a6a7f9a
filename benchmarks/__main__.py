"""Reduce each case and print a Markdown table of what it took."""

from __future__ import annotations

import argparse
import json
import resource
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peers, processes
from benchmarks.cases import CASES, HANG_AFTER, Case
from strategies.core.size import count_tokens

_REDUCE = [sys.executable, "-m", "reducer"]
_LIMIT = 1800
_PEER_BUDGET = 10  # times our own wall time


@dataclass(frozen=True)
class Row:
    tokens: int
    seconds: float
    plain_runs: float
    holds: bool


def _print(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _header(*names: str) -> None:
    _print(*names)
    _print(*["---"] * len(names))


def _measure(case: Case, folder: Path) -> Row | None:
    script = case.stage(folder)
    plain = processes.plainly(case, script)
    options = ["--python", case.python, "-o", "out", "-v", *(["--timeout", str(HANG_AFTER)] * (case.code is None))]
    if not processes.shows_failure(case, plain):
        _print(case.name, f"the input exits with {plain.code}: {plain.output[-300:]!r}")
        return None
    ours = processes.run([*_REDUCE, script.name, *options], folder, _LIMIT)
    (folder / "reduce.log").write_text(ours.output)
    if ours.code != 0:
        _print(case.name, f"reduce exits with {ours.code}: {ours.output[-300:]!r}")
        return None
    result = json.loads((folder / "out" / "result.json").read_text())
    (alone := folder / "alone").mkdir()
    for name in ("repro.py", *result["needs"]):
        shutil.copy(folder / "out" / name, alone)
    holds = processes.shows_failure(case, processes.plainly(case, alone / "repro.py"))
    before, after = result["sizes"]["before"], result["sizes"]["after"]
    row = Row(after["tokens"], ours.seconds, ours.seconds / plain.seconds, holds)
    _print(
        case.name,
        f"{before['tokens']} → {after['tokens']}",
        " → ".join(str(sizes["model_operators"] + sizes["ir_bindings"]) for sizes in (before, after)),
        result["runs"],
        f"{row.seconds:.0f}",
        f"{row.plain_runs:.1f}",
        ours.peak_bytes >> 20,
        "yes" if holds else "**no**",
    )
    return row


def _signature(case: Case, script: Path) -> object:
    checked = processes.run(
        [*_REDUCE, script.name, "--python", case.python, "--check", "--json", "-q"], script.parent, 300
    )
    found = json.loads(checked.output)["signature"] if checked.code == 0 else {}
    return [found.get(key) for key in ("name", "pass", "native_frames")]


def _compare(rows: dict[Case, Row], commands: dict[str, peers.Command], folder: Path) -> None:
    _header("case", "peer", "budget (s)", "peer's tokens", "ours", "same failure")
    for case, row in rows.items():
        wanted = _signature(case, folder / case.name / "crash.py")
        for name, command in commands.items():
            budget = round(_PEER_BUDGET * row.seconds)
            script = peers.reduce(case, command, folder / f"{case.name}-{name.replace(' ', '')}", budget)
            same = "yes" if _signature(case, script) == wanted else "no"
            _print(case.name, name, budget, count_tokens(script.read_text(errors="replace")), row.tokens, same)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"default: all of {', '.join(c.name for c in CASES)}")
    parser.add_argument("--peers", action="store_true", help="give Shrink Ray and C-Vise ten times our time")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to keep every result")
    options = parser.parse_args()
    if unknown := set(options.names) - {case.name for case in CASES}:
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    cases = [case for case in CASES if case.name in options.names or not options.names]
    commands = peers.find() if options.peers else {}
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        _header("case", "tokens", "operators", "candidates", "seconds", "plain runs", "peak MB", "same failure")
        rows = {case: row for case in cases if (row := _measure(case, folder / case.name))}
        if rows:
            print(f"\nMedian: {statistics.median(row.plain_runs for row in rows.values()):.1f} plain runs.\n")
        if commands:
            _compare({case: row for case, row in rows.items() if case.against_peers}, commands, folder)
    return 0 if len(rows) == len(cases) and all(row.holds for row in rows.values()) else 1


sys.exit(main())
