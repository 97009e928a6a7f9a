"""What is printed when a run ends."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.syntax import Syntax

from reducer.cli.display import printable
from reducer.report import wording
from reducer.result import Result
from reducer.storage.folder import PARTIAL_WORKAROUND, WORKAROUND

if TYPE_CHECKING:
    from reducer.batch.summary import Bucket, Summary

_MOST_SHOWN = 6000  # characters of a script
_MOST_OTHERS = 3
_USES = {
    WORKAROUND: "copy it beside the input, and run it instead",
    PARTIAL_WORKAROUND: "it gets only part of the way, and does not replace the input",
}


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    return console


def print_result(result: Result, folder: Path) -> None:
    """The answer and the next step come first. Nothing is wrapped, so that every path can be copied."""
    console = _console()

    def say(text: str = "", style: str = "") -> None:
        console.print(printable(text), style=style, soft_wrap=True)

    say(result.signature.summary, "bold red")
    say(_answer(result))
    say(_next_step(result, folder), "bold")
    say()
    shown = wording.clipped(result.repro, _MOST_SHOWN)
    if console.is_terminal:
        console.print(Syntax(printable(shown), "python", theme="ansi_dark", word_wrap=True))
    else:
        say(shown)
    for sentence in _findings(result):
        say(sentence)
    for sentence in _cautions(result):
        say(sentence, "yellow")
    say(f"\nIn {folder}:")
    for name, use in _files(result):
        say(f"  {name:23}{use}")


def _answer(result: Result) -> str:
    rows = [row for row in reversed(result.size_rows()) if row[1] in ("lines", "operators") and row[2] > row[3]]
    sizes = " and ".join(f"{before} {label} to {after}" for _, label, before, after in rows)
    reduced = f"Reduced {sizes}" if sizes else "Finished"
    how = "only with the reducer watching" if result.signature.is_silent else "in a fresh process"
    rate = f" It failed in {result.failures} of {result.trials} runs." if result.failures < result.trials else ""
    return f"{reduced}, in {result.seconds:.0f} s. The repro fails in the same way {how}.{rate}"


def _next_step(result: Result, folder: Path) -> str:
    if result.status == "budget":
        return "Stopped at --budget, unfinished. Next: go on with --resume."
    if why_not := result.filing.not_ready_because:
        return f"Next: read {folder / 'issue.md'} before you file it, since {why_not}."
    where = f" with {result.cause.owner}, not TVM" if result.cause and result.cause.upstream else ""
    return f"Next: file {folder / 'issue.md'}{where}. It is ready to paste."


def _findings(result: Result) -> Iterator[str]:
    yield from wording.cause(result)
    if result.cause and result.cause.places:
        yield f"The likeliest place in {result.member.name} is {wording.place(result.cause.places[0])}"
    yield from wording.origin(result)
    yield wording.twin(result)
    for build in result.other_builds:
        yield f"On {build.tvm or build.python}: {build.words}. {build.verdict.reason}".rstrip()
    step = result.step_on
    if result.workaround and step and step.row.kind == "mend":
        yield f"Workaround: {result.workaround.change} {wording.price(step.mends, step.gives_up)}"
    elif result.workaround:
        yield f"Workaround: {result.workaround.change}\n{wording.clipped(result.workaround.diff, _MOST_SHOWN)}"
    elif step:
        yield f"No workaround, but one change gets past this failure. {step.shortfall}"
    else:
        yield wording.no_workaround(result)
    if step and len(step.mends) > 1:
        yield "The model meets more than one fault. For a report on each, add --keep-going --resume."


def _cautions(result: Result) -> Iterator[str]:
    if result.lacks_proof:
        yield (
            "Nothing could show that a smaller script is still this bug, so no call into TVM was changed. "
            "With --good PYTHON, a build that does not have the bug, it would shrink further."
        )
    if result.second_failure and not (result.step_on and len(result.step_on.mends) > 1):
        yield f"The input has a second failure, which is not in this report: {result.second_failure}"
    for other in result.other_failures[:_MOST_OTHERS]:
        yield f"A smaller form of your script met another failure, which may be a second bug: {other.signature}"
    for each in dict.fromkeys(result.degraded):
        yield f"{wording.setback(each)}: {each.why}"
    for doubt in result.unchecked:
        yield f"Not checked in the input: {doubt.what}: {doubt.why}"
    if result.needs or result.arguments:
        yield f"The repro still needs: {', '.join([*result.needs, *result.arguments])}"


def _files(result: Result) -> Iterator[tuple[str, str]]:
    yield "issue.md", "the bug report"
    yield "repro.py", "the script above"
    if result.twin:
        yield "passing.py", "its twin: the same with that one change"
    if result.pass_repro.text:
        yield "repro_pass.py", "the same failure from the IR alone"
    if result.cause and result.cause.upstream:
        yield "repro_upstream.py", "the same failure without TVM"
    if result.workaround or result.step_on:
        name = WORKAROUND if result.workaround else PARTIAL_WORKAROUND
        yield name, f"your script, changed: {_USES[name]}"
    yield "test_repro.py", "a regression test"
    yield "report.html", "all this and more, as a page"
    if result.other_failures:
        yield "other-failures/", "a script for each other failure that was met, not reduced"


def _next_steps(bucket: Bucket, folder: Path) -> Iterator[str]:
    home = Path(os.path.normpath(folder / bucket.folder))
    if not bucket.folder:
        if bucket.error:
            yield f"Not reduced: {bucket.error}"
        yield bucket.inputs[0]
    elif bucket.state:
        yield str(home / "repro.py")
    elif bucket.known:
        yield f"Its report is from an earlier run: {os.path.relpath(bucket.known / 'issue.md')}"
    elif bucket.not_ready_because:
        yield f"Not ready to file: {bucket.not_ready_because}."
        yield str(home / "issue.md")
    else:
        yield f"Ready to file: {home / 'issue.md'}"


def print_batch(summary: Summary, folder: Path) -> None:
    console = _console()
    for heading, buckets in summary.sections():
        console.print(heading, style="bold")
        for bucket in buckets:
            count = f" ({len(bucket.inputs)} inputs)" if len(bucket.inputs) > 1 else ""
            lines = [*bucket.facts(), *bucket.remarks(), *_next_steps(bucket, folder)]
            head = f"#{bucket.number}"
            console.print(printable(f"  {head:4}{bucket.signature.summary}{count}"), soft_wrap=True)
            console.print(printable("".join(f"      {line}\n" for line in lines)), soft_wrap=True)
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
