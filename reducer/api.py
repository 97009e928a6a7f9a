"""The Python API."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reduced:
    """A result that a fresh process has confirmed."""

    script: str  # the text of repro.py
    signature: str  # one line that says how it fails
    folder: Path  # holds repro.py, issue.md, result.json and the rest
    finished: bool  # False where the budget ran out first
    tokens_before: int
    tokens_after: int
    runs: int
    seconds: float


def reduce_file(
    path: str | os.PathLike[str],
    *,
    signature: str | None = None,
    output: str | os.PathLike[str] | None = None,
    python: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    budget: float | None = None,
    arguments: Sequence[str] = (),
) -> Reduced:
    """Reduce one script or model. The keywords mean what the options of `reduce` do.

    Prints nothing. Raises NothingToReduceError where the file does not fail as asked, BadInputError where it or an
    option cannot be used, and otherwise their base, ReduceError.
    """
    # Imported here so that `reduce --help` stays quick.
    from loguru import logger

    from reducer import machine
    from reducer.options import Options, find_python
    from reducer.progress import Progress

    machine.require_supported()
    from reducer.pipeline import single

    logger.disable("reducer")
    cores = machine.usable_cores() if jobs is None else jobs
    options = Options(find_python(python), cores, signature, timeout, budget, arguments=tuple(arguments))
    folder = single.default_output(Path(path)) if output is None else Path(output)
    result = single.reduce(Path(path), folder, options, Progress())
    return Reduced(
        script=result.repro,
        signature=result.signature.summary,
        folder=folder,
        finished=result.status == "reduced",
        tokens_before=result.before.tokens,
        tokens_after=result.after.tokens,
        runs=result.runs,
        seconds=result.seconds,
    )
