"""The command line. It imports little, so that `--help` answers at once."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import reducer
from reducer import machine
from reducer.errors import BadInputError, NothingToReduceError, ReduceError
from reducer.options import AXES, Options, choose_axes, find_python, parse_memory

_JOBS = """Turn a failure in Apache TVM into a few lines, a bug report and a workaround.

\b
Your script fails, and you want to file it:
  reduce crash.py --python ~/tvm/.venv/bin/python
Your model does not compile, and you want it to run:
  reduce model.onnx --keep-going
You have a folder of fuzzer output, and want a list of bugs:
  reduce fuzz-out/ --known earlier/

Arguments after -- go to the script."""
_GROUPS = {
    "Input": "inputs",
    "Any job": "--python --output --resume --budget --jobs --timeout --memory --allow-write",
    "Which failure": "--check --signature --good --test --also-on --only --skip",
    "Models": "--keep-going --target --inputs --trust-pickle",
    "Folders": "--known --recheck --all --scheduler",
    "Output": "--json --quiet --verbose --version --help",
}
_ENDINGS = """\b
Exit codes: 0 a verified result was written, 1 nothing to reduce,
2 bad usage or unreadable input, 130 interrupted with the best result saved."""

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {max(each.opts, key=len): each.get_help_record(ctx) for each in self.get_params(ctx)}
        for heading, names in _GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([records[name] for name in names.split()])


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tvm-reduce {reducer.__version__}")
        raise typer.Exit


# fmt: off
@app.command(cls=_Command, help=_JOBS, epilog=_ENDINGS, no_args_is_help=True,
             context_settings={"help_option_names": ["-h", "--help"]})
def reduce(
    context: typer.Context,
    inputs: Annotated[list[Path], typer.Argument(
        metavar="INPUT", show_default=False,
        help="A script, FILE::TEST, notebook, report, .onnx or .pt2 model. Or a folder of those.")],
    signature: Annotated[str | None, typer.Option(
        "--signature", "-s", metavar="TEXT", help="The failure must match this text or regular expression.")] = None,
    output: Annotated[Path | None, typer.Option(
        "--output", "-o", metavar="DIR", help="Default: <input stem>.reduced/")] = None,
    python: Annotated[str | None, typer.Option(
        metavar="PATH", help="The interpreter that has TVM. Default: this one if it has, else python on PATH.")] = None,
    jobs: Annotated[int | None, typer.Option(
        "--jobs", "-j", metavar="N", help="Runs at a time. Default: the usable cores.")] = None,
    timeout: Annotated[float | None, typer.Option(
        metavar="SECONDS", help="Limit for one run. An input that exceeds it is reduced as a hang.")] = None,
    budget: Annotated[float | None, typer.Option(
        metavar="SECONDS", help="Stop after this long with the best result so far.")] = None,
    memory: Annotated[str | None, typer.Option(
        metavar="SIZE", help="Limit for one run, such as 8G. Default: an equal share of the machine.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only run the input, and say how it fails.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from what the output folder holds.")] = False,
    only: Annotated[list[str] | None, typer.Option(
        metavar="AXIS", help=f"Reduce only this, of {', '.join(AXES)}. Repeatable.")] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="AXIS", help="Leave this axis alone. Repeatable.")] = None,
    target: Annotated[str, typer.Option(
        "--target", metavar="TARGET", help="What to compile a bare model or module for.")] = "llvm",
    test: Annotated[str | None, typer.Option(
        metavar="COMMAND", help="Decide with a C-Reduce interestingness test: exit 0 means interesting.")] = None,
    also_on: Annotated[list[str] | None, typer.Option(
        metavar="PYTHON", help="Run the result under another TVM build too. Repeatable.")] = None,
    good: Annotated[str | None, typer.Option(
        metavar="PYTHON", help="A build without the bug. The input and the result have to pass there.")] = None,
    allow_write: Annotated[list[Path] | None, typer.Option(
        metavar="PATH", help="Let the script really write here. Repeatable.")] = None,
    model_inputs: Annotated[Path | None, typer.Option(
        "--inputs", metavar="FILE", help="An .npz file with the inputs of a model.")] = None,
    trust_pickle: Annotated[bool, typer.Option(
        "--trust-pickle", help="Load pickled models and inputs, which runs code in them.")] = False,
    keep_going: Annotated[bool, typer.Option(
        "--keep-going", help="Get a model to run, and report each fault. In a folder, look behind each bug."
    )] = False,
    known: Annotated[list[Path] | None, typer.Option(
        metavar="DIR", help="Earlier output folders. Their bugs are named, and not reduced again. Repeatable.")] = None,
    recheck: Annotated[bool, typer.Option(
        "--recheck", help="INPUT holds earlier output folders: say which of their results still fail.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Reduce every input, not one for each bug.")] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="No progress; print only the result's path.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log every step.")] = False,
    _version: Annotated[bool, typer.Option(
        "--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    # fmt: on
    try:
        machine.require_supported()  # before any import that needs Linux
    except ReduceError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(error.exit_code) from None
    from reducer.cli import commands

    try:
        if quiet and verbose:
            raise BadInputError("-q and -v contradict each other.")
        options = Options(
            python=(python or "") if scheduler else find_python(python),  # each worker finds its own
            jobs=machine.usable_cores() if jobs is None else jobs,
            signature=signature,
            timeout=timeout,
            budget=budget,
            memory=None if memory is None else parse_memory(memory),
            resume=resume,
            axes=choose_axes(only or [], skip or []),
            arguments=tuple(context.obj or ()),
            target=target,
            test=test,
            also_on=tuple(find_python(each, "--also-on") for each in also_on or ()),
            writable=tuple(path.resolve() for path in allow_write or ()),
            inputs=model_inputs and model_inputs.absolute(),
            trust_pickle=trust_pickle,
            good=good if scheduler or good is None else find_python(good, "--good"),
        )
        style = commands.Style(as_json, quiet, verbose)
        invocation = commands.Invocation(
            inputs, output, check, every, scheduler, keep_going, tuple(known or ()), recheck
        )
        commands.run(invocation, options, style)
    except ReduceError as error:
        unchecked = error.unchecked if isinstance(error, NothingToReduceError) else []
        commands.complain(str(error), error.exit_code, as_json, unchecked)
        raise typer.Exit(error.exit_code) from None
    except KeyboardInterrupt as interrupt:
        commands.complain(f"Interrupted. {interrupt}".strip(), 130, as_json)
        raise typer.Exit(130) from None


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # a path is printed as the bytes that it is made of
    ours = sys.argv[1:]
    split = ours.index("--") if "--" in ours else len(ours)
    app(args=ours[:split], obj=ours[split + 1 :], prog_name="reduce")
