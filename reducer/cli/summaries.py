"""What is printed when a run ends."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.syntax import Syntax
from rich.table import Table

from reducer.cli.display import printable
from reducer.report import wording
from reducer.result import Result
from reducer.storage.folder import PARTIAL_WORKAROUND, WORKAROUND

if TYPE_CHECKING:
    from reducer.batch.summary import Summary

_MOST_SHOWN = 6000  # characters of a script
_USES = {
    WORKAROUND: "use it in the place of the input",
    PARTIAL_WORKAROUND: "it gets only part of the way, and does not replace the input",
}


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
    sizes = [list(map(str, row)) for row in result.size_rows() if any(row[2:])]
    console.print(_table(["axis", "", "before", "after"], sizes, (2, 3)))
    if result.other_builds:
        rows = [[each.tvm or "-", each.python, each.words, each.verdict.reason] for each in result.other_builds]
        console.print(_table(["TVM", "python", "verdict", ""], rows))
    shown = wording.clipped(result.repro, _MOST_SHOWN)
    if console.is_terminal:
        console.print(Syntax(printable(shown), "python", theme="ansi_dark", word_wrap=True))
    else:
        say(shown)
    for sentence in wording.cause(result):
        say(sentence)
    for place in result.cause.places[:1] if result.cause else []:
        say(f"The likeliest place in {result.member.name} is {wording.place(place)}")
    for sentence in wording.origin(result):
        say(sentence)
    say(wording.twin(result), "" if result.twin else "yellow")
    if result.lacks_proof:
        say(
            "Nothing could show that a smaller script is still this bug, so no call into TVM was changed. "
            "With --good PYTHON, a build that does not have the bug, it would shrink further.",
            "yellow",
        )
    if result.second_failure:
        say(f"The input has a second failure, which is not in this report: {result.second_failure}", "yellow")
    if result.workaround and result.step_on and result.step_on.row.kind == "mend":
        say(f"Workaround: {result.workaround.change} {wording.price(result.step_on.mends, result.step_on.gives_up)}")
    elif result.workaround:
        say(f"Workaround: {result.workaround.change}\n{wording.clipped(result.workaround.diff, _MOST_SHOWN)}")
    elif result.step_on:
        say(f"No workaround, but one change gets past this failure. {result.step_on.shortfall}")
    else:
        say(wording.no_workaround(result))
    for each in dict.fromkeys(result.degraded):
        say(f"Degraded: {each.what}: {each.why}", "yellow")
    for doubt in result.unchecked:
        say(f"Not checked in the input: {doubt.what}: {doubt.why}", "yellow")
    ending = "Stopped at --budget, unfinished; --resume goes on. " if result.status == "budget" else ""
    rate = f" It failed in {result.failures} of {result.trials} runs." if result.trials else ""
    how = "Verified under our hooks only" if result.signature.is_silent else "Verified in a fresh process"
    say(f"{ending}{how}.{rate} {result.runs} runs in {result.seconds:.0f} s.")
    if result.needs or result.arguments:
        say(f"It still needs: {', '.join([*result.needs, *result.arguments])}")
    if result.step_on and len(result.step_on.mends) > 1:
        say("The model has met several faults. Add --keep-going --resume for a report on each.")
    say(f"  {folder / 'repro.py'}", "bold")
    for line in _other_files(result, folder):
        say(f"  {line}")


def _other_files(result: Result, folder: Path) -> Iterator[str]:
    if result.twin:
        yield f"{folder / 'passing.py'}  (the same, with that change)"
    yield str(folder / "repro_pass.py") if result.pass_repro.text else f"(no repro_pass.py: {result.pass_repro.reason})"
    if result.cause and result.cause.upstream:
        yield f"{folder / 'repro_upstream.py'}  (the same failure without TVM)"
    if result.workaround or (result.step_on and result.step_on.partial_script):
        name = WORKAROUND if result.workaround else PARTIAL_WORKAROUND
        yield f"{folder / name}  ({_USES[name]})"
    where = f" for {result.cause.owner}, not TVM" if result.cause and result.cause.upstream else ""
    is_shown_valid = result.twin or result.lacks_proof or result.signature.reference or where
    state = f"ready to paste{where}" if is_shown_valid else "read repro.py before you paste it, since it has no twin"
    yield f"{folder / 'issue.md'}  ({state})"
    yield from (str(folder / name) for name in ("test_repro.py", "report.html", "result.json"))
    if result.other_failures:
        yield f"{folder / 'other-failures'}/  ({len(result.other_failures)} met on the way)"


def print_batch(summary: Summary, folder: Path) -> None:
    console = _console()
    for heading, buckets in summary.sections():
        rows = [
            [
                str(bucket.number),
                str(len(bucket.inputs)),
                "\n".join([bucket.signature.summary, *bucket.facts(), *bucket.remarks()]),
                bucket.repro or bucket.inputs[0],
            ]
            for bucket in buckets
        ]
        console.print(heading, style="bold")
        console.print(_table(["#", "inputs", "failure", "script"], rows, (0, 1)))
    if summary.answer is None:
        failing = len({name for bucket in summary.buckets for name in bucket.inputs})
        skipped = f"; {len(summary.skipped)} skipped" if summary.skipped else ""
        inputs = "1 input" if failing == 1 else f"{failing} inputs"
        groups = "1 bucket" if len(summary.buckets) == 1 else f"{len(summary.buckets)} buckets"
        console.print(f"{inputs} in {groups}{skipped}.")
    if unchecked := sum(map(bool, summary.unchecked.values())):
        console.print(f"{unchecked} of those have outputs that could not be checked; summary.json says why.")
    for warning in summary.warnings:
        console.print(printable(warning), style="yellow", soft_wrap=True)
    console.print(printable(f"  {folder / 'index.html'}\n  {folder / 'summary.json'}"), soft_wrap=True)
    if summary.answer and (script := summary.answer.script):
        console.print(printable(f"  {folder / script}  ({_USES[script]})"), soft_wrap=True)
    if summary.answer:
        console.print(printable(summary.answer.words), style="bold", soft_wrap=True)
