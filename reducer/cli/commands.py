"""Carry out a command line: choose between one file and a batch, show progress, and print the summary."""

from __future__ import annotations

import gc
import json
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from reducer.cli import display, summaries
from reducer.errors import BadInputError, NothingToReduceError
from reducer.options import Options
from reducer.pipeline import single
from reducer.progress import Progress
from reducer.result import Result
from reducer.storage.folder import FORMAT


@dataclass(frozen=True)
class Invocation:
    inputs: list[Path]
    output: Path | None
    check: bool
    every: bool
    scheduler: str | None
    keep_going: bool
    known: tuple[Path, ...]
    recheck: bool

    @property
    def is_batch(self) -> bool:
        return len(self.inputs) > 1 or self.inputs[0].is_dir() or self.recheck

    @property
    def is_one_model(self) -> bool:
        return self.keep_going and not self.is_batch

    @property
    def folder(self) -> Path:
        default = single.default_output(self.inputs[0]) if len(self.inputs) == 1 else Path("batch.reduced")
        return self.output or (default.with_suffix(".rechecked") if self.recheck else default)


@dataclass(frozen=True)
class Style:
    as_json: bool
    quiet: bool
    verbose: bool


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    """Once only: a second signal must not cut short the saving and the clean-up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def run(invocation: Invocation, options: Options, style: Style) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    _require_agreement(invocation, options)
    for path in options.writable:
        if not path.exists():
            print(display.printable(f"--allow-write {path} has no effect until that path exists."), file=sys.stderr)
    is_batch, output, progress = invocation.is_batch, invocation.folder, Progress()
    try:
        if is_batch or invocation.keep_going:
            _batch(invocation, output, options, style, progress)
        elif invocation.check:
            _check(invocation, options, style, progress)
        elif invocation.known:
            _reduce_unless_known(invocation, output, options, style, progress)
        else:
            _reduce(invocation, output, options, style, progress)
    except KeyboardInterrupt:
        saved = (
            f"The best result so far is in {output}; go on with --resume."
            if (progress.signature or progress.done) and not invocation.recheck
            else ""
        )
        raise KeyboardInterrupt(saved if is_batch or not invocation.check else "") from None


def _require_agreement(invocation: Invocation, options: Options) -> None:
    if not invocation.is_batch and (invocation.every or invocation.scheduler):
        raise BadInputError("--all and --scheduler are for a batch: give a folder, or several inputs.")
    if invocation.keep_going and (invocation.check or invocation.recheck or options.test):
        raise BadInputError("--keep-going goes with none of --check, --recheck and --test.")
    if invocation.is_one_model and invocation.known:
        raise BadInputError("For one model, --keep-going goes without --known. Put the model in a folder to use both.")
    if invocation.is_batch and options.inputs:
        raise BadInputError("--inputs is for one model. In a batch, save each model's inputs beside it.")
    if invocation.known and invocation.check and not invocation.is_batch:
        raise BadInputError("For one input, --known goes without --check: a known failure is not reduced anyway.")
    if invocation.recheck and (
        invocation.known or invocation.check or invocation.every or options.test or options.signature
    ):
        raise BadInputError("--recheck runs every stored result: drop --known, --check, --all, --test and --signature.")
    for earlier in invocation.known:
        if earlier.resolve().is_relative_to(invocation.folder.resolve()):
            raise BadInputError(
                f"--known {earlier} is only read, so it cannot be in the output folder. Choose another -o."
            )


def _check(invocation: Invocation, options: Options, style: Style, progress: Progress) -> None:
    with display.showing(progress, style.quiet, style.verbose):
        signature = single.check(invocation.inputs[0], options)
    if style.as_json:
        print(json.dumps({"format": FORMAT, "signature": signature.public_json()}, indent=1))
    else:
        print(display.printable(signature.summary if style.quiet else signature.describe()))


def _reduce(invocation: Invocation, output: Path, options: Options, style: Style, progress: Progress) -> None:
    gc.set_threshold(10_000)  # by default, a fifth of our time on a large input goes to visiting live syntax trees
    with display.showing(progress, style.quiet, style.verbose):
        result = single.reduce(invocation.inputs[0], output, options, progress)
    _print_result(result, None, output, style)


def _print_result(result: Result, earlier: Path | None, output: Path, style: Style) -> None:
    if style.as_json:
        more = {"known": earlier and str(earlier), "folder": str(output)}
        print(json.dumps({"format": FORMAT, **result.to_json(), **more}, indent=1))
    elif style.quiet:
        print(output / "repro.py")
    else:
        summaries.print_result(result, output)
        if earlier:
            print(display.printable(f"This is the known bug of {earlier}."))


def _reduce_unless_known(
    invocation: Invocation, output: Path, options: Options, style: Style, progress: Progress
) -> None:
    from reducer.batch import one_known

    with display.showing(progress, style.quiet, style.verbose), single.working():
        found = one_known.run(invocation.inputs[0], output, options, invocation.known, progress)
    if not isinstance(found, one_known.Named):
        _print_result(*found, output, style)
    elif style.as_json:
        print(json.dumps({"format": FORMAT, **found.to_json(output), "folder": str(output)}, indent=1))
    elif style.quiet:
        print(found.stored.folder / "repro.py")
    else:
        said = f"This is the known bug of {found.stored.folder}, so it was not reduced again."
        print(display.printable(f"{found.signature.summary}\n{said}\n  {found.stored.folder / 'repro.py'}"))


def _batch(invocation: Invocation, output: Path, options: Options, style: Style, progress: Progress) -> None:
    from reducer.batch import batch, keep_going, recheck

    with display.showing(progress, style.quiet, style.verbose), single.working():
        if invocation.is_one_model:
            summary = keep_going.run(invocation.inputs[0], output, options, progress)
        elif invocation.recheck:
            summary = recheck.run(invocation.inputs, output, options, invocation.scheduler, progress)
        else:
            scope = batch.Scope(
                invocation.check, invocation.every, invocation.scheduler, invocation.known, invocation.keep_going
            )
            summary = batch.run(invocation.inputs, output, options, scope, progress)
    has_a_script = summary.answer is not None and summary.answer.script is not None
    if not summary.buckets and invocation.is_one_model and not has_a_script:
        raise NothingToReduceError("The input did not finish within --budget. If it hangs, give --timeout SECONDS.")
    if not summary.buckets and invocation.recheck:
        raise NothingToReduceError(f"No stored result could be judged. {summary.commonest_reason()}")
    if not summary.buckets and not has_a_script:
        raise NothingToReduceError(
            f"No input has a failure to reduce. {summary.commonest_reason()} See {output / 'summary.json'}."
        )
    if style.as_json:
        print(json.dumps({"format": FORMAT, **summary.to_json(), "folder": str(output)}, indent=1))
    elif style.quiet:
        print(output / "summary.json")
    else:
        summaries.print_batch(summary, output)


def complain(message: str, code: int, as_json: bool, unchecked: Sequence[dict[str, str]] = ()) -> None:
    print(display.printable(message), file=sys.stderr)
    if as_json:
        said = {"format": FORMAT, "status": "error", "exit_code": code, "message": message, "unchecked": unchecked}
        print(json.dumps(said, indent=1))
