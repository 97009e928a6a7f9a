"""Reduce each case and print a Markdown table of what it took."""

from __future__ import annotations

import argparse
import json
import resource
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peers, processes
from benchmarks.cases import CASES, HANG_AFTER, Case
from reducer.judging.figures import Figures, StrategyFigures
from strategies.core.size import count_tokens

_REDUCE = [sys.executable, "-m", "reducer"]
_LIMIT = 1800
_PEER_BUDGET = 10  # times our own wall time


@dataclass(frozen=True)
class Row:
    tokens: int
    seconds: float
    settled_runs: float
    plain_runs: float
    holds: bool


def _print(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _header(*names: str) -> None:
    _print(*names)
    _print(*["---"] * len(names))


def _measure(case: Case, folder: Path, tally: StrategyFigures) -> Row | None:
    script = case.stage(folder)
    plain = processes.plainly(case, script)
    options = [
        "--python",
        case.python,
        "-o",
        "out",
        "-v",
        *(["--timeout", str(HANG_AFTER)] if case.code is None else []),
    ]
    if not processes.shows_failure(case, plain):
        _print(case.name, f"the input exits with {plain.code}: {plain.output[-300:]!r}")
        return None
    started = time.time()
    ours = processes.run([*_REDUCE, script.name, *options], folder, _LIMIT)
    (folder / "reduce.log").write_text(ours.output)
    if ours.code != 0:
        _print(case.name, f"reduce exits with {ours.code}: {ours.output[-300:]!r}")
        return None
    result = json.loads((folder / "out" / "result.json").read_text())
    for strategy, figures in result["strategies"].items():
        tally.add(strategy, Figures(**figures))
    (alone := folder / "alone").mkdir()
    for name in ("repro.py", *result["needs"]):
        kept = folder / "out" / name
        (shutil.copytree if kept.is_dir() else shutil.copy)(kept, alone / name)
    holds = processes.is_same_failure(case, alone / "repro.py")
    settled = (folder / "out" / "repro.py").stat().st_mtime - started
    before, after = result["sizes"]["before"], result["sizes"]["after"]
    row = Row(after["tokens"], ours.seconds, settled / plain.seconds, ours.seconds / plain.seconds, holds)
    _print(
        case.name,
        f"{before['tokens']} → {after['tokens']}",
        " → ".join(str(sizes["model_operators"] + sizes["ir_bindings"]) for sizes in (before, after)),
        result["runs"],
        f"{row.seconds:.0f}",
        f"{row.settled_runs:.1f}",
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


def _compare(rows: dict[Case, Row], folder: Path) -> None:
    _header("case", "peer", "budget (s)", "peer's tokens", "ours", "same failure")
    for case, row in rows.items():
        wanted = _signature(case, folder / case.name / "crash.py")
        for name, peer in peers.every().items():
            budget = round(_PEER_BUDGET * row.seconds)
            script = peer(case, case.stage(folder / f"{case.name}-{name.replace(' ', '')}"), budget)
            same = "yes" if _signature(case, script) == wanted else "no"
            _print(case.name, name, budget, count_tokens(script.read_text(errors="replace")), row.tokens, same)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"default: all of {', '.join(c.name for c in CASES)}")
    parser.add_argument(
        "--peers", action="store_true", help="race Shrink Ray, C-Vise and AutoDD on the named cases, or on three"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to keep every result")
    options = parser.parse_args()
    if unknown := set(options.names) - {case.name for case in CASES}:
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    cases = [case for case in CASES if case.name in options.names or not options.names]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        _header(
            "case", "tokens", "operators", "candidates", "seconds", "to settle", "in all", "peak MB", "same failure"
        )
        tally = StrategyFigures()
        rows = {case: row for case in cases if (row := _measure(case, folder / case.name, tally))}
        if rows:
            settled = statistics.median(row.settled_runs for row in rows.values())
            total = statistics.median(row.plain_runs for row in rows.values())
            print(f"\nMedians: {settled:.1f} plain runs to settle, and {total:.1f} in all.\n")
            print(f"{tally.table()}\n")
        if options.peers:
            _compare({case: row for case, row in rows.items() if case.name in (options.names or peers.CASES)}, folder)
    return 0 if len(rows) == len(cases) and all(row.holds for row in rows.values()) else 1


sys.exit(main())
