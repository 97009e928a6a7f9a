"""What is printed when a run ends."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.syntax import Syntax
from rich.table import Table

from reducer.cli.display import printable
from reducer.result import Result

if TYPE_CHECKING:
    from reducer.batch.summary import Summary


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    return console


def _table(headers: list[str], rows: list[list[str]], numeric: tuple[int, ...] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def print_result(result: Result, folder: Path) -> None:
    console = _console()

    def say(text: str, style: str = "") -> None:
        console.print(printable(text), style=style, soft_wrap=True)

    say(result.signature.summary, "bold red")
    console.print(_table(["axis", "", "before", "after"], [list(map(str, row)) for row in result.size_rows()], (2, 3)))
    if result.other_builds:
        rows = [[each.tvm or "-", each.python, each.verdict, each.detail] for each in result.other_builds]
        console.print(_table(["TVM", "python", "verdict", ""], rows))
    if console.is_terminal:
        console.print(Syntax(printable(result.repro), "python", theme="ansi_dark", word_wrap=True))
    else:
        say(result.repro)
    ending = "Stopped at --budget; --resume goes on. " if result.status == "budget" else ""
    rate = f" It failed in {result.failures} of {result.trials} runs." if result.trials else ""
    say(f"{ending}Verified in a fresh process.{rate} {result.runs} runs in {result.seconds:.0f} s.")
    if result.needs or result.arguments:
        say(f"It still needs: {', '.join([*result.needs, *result.arguments])}")
    say(f"  {folder / 'repro.py'}", "bold")
    say(
        f"  {folder / 'repro_pass.py'}"
        if result.pass_repro.text
        else f"  (no repro_pass.py: {result.pass_repro.reason})"
    )
    say(f"  {folder / 'issue.md'}  (ready to paste)")
    for name in ("test_repro.py", "report.html", "result.json"):
        say(f"  {folder / name}")
    if result.other_failures:
        say(f"  {folder / 'other-failures'}/  ({len(result.other_failures)} met on the way)")


def print_batch(summary: Summary, folder: Path) -> None:
    console = _console()
    rows = [
        [
            str(rank),
            str(len(bucket.inputs)),
            "\n".join([bucket.signature.summary, *bucket.remarks()]),
            bucket.repro or bucket.inputs[0],
        ]
        for rank, bucket in enumerate(summary.buckets, 1)
    ]
    console.print(_table(["#", "inputs", "failure", "script"], rows, (0, 1)))
    failing = sum(len(bucket.inputs) for bucket in summary.buckets)
    console.print(f"{failing} inputs in {len(summary.buckets)} buckets; {len(summary.skipped)} skipped.")
    for warning in summary.warnings:
        console.print(printable(warning), style="yellow", soft_wrap=True)
    console.print(printable(f"  {folder / 'index.html'}\n  {folder / 'summary.json'}"), soft_wrap=True)
