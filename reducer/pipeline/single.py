"""Check or reduce one file."""

from __future__ import annotations

import contextlib
import errno
import sys
from collections.abc import Iterator
from pathlib import Path

from reducer.errors import ReduceError
from reducer.inputs import imports, node_ids, reading
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.options import Options
from reducer.progress import Progress
from reducer.result import Result
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Runner
from reducer.storage.folder import OutputFolder

_RECURSION_LIMIT = 12 * reading.MOST_NESTING  # walking a tree takes several frames a level


def default_output(path: Path) -> Path:
    return Path(f"{node_ids.split(path)[0].resolve().stem or 'batch'}.reduced")


@contextlib.contextmanager
def working() -> Iterator[None]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    try:
        yield
    except OSError as error:
        advice = " Free some space, then go on with --resume." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        raise ReduceError(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.{advice}") from error


@contextlib.contextmanager
def started_runner(path: Path, options: Options) -> Iterator[Runner]:
    given = reading.read(path, options.target, options.inputs, options.trust_pickle)
    with Interpreter(options.python, options.jobs, imports.libraries(given), options.writable) as interpreter:
        yield Runner(interpreter, given, options)


def check(path: Path, options: Options) -> Sighting:
    with working(), started_runner(path, options) as runner:
        from reducer.pipeline import good_build, observe  # slow to import, so the servers start first

        if options.test or options.good:
            with good_build.started(runner) as good:
                signature = good_build.added_to(observe.observe(runner), good).judge.signature
        else:
            signature, _ = observe.first_failure(runner, Purpose.CHECK)
        return signature.masked(runner.origins.masker_for_the_user())


def reduce(path: Path, output: Path, options: Options, progress: Progress) -> Result:
    with working(), started_runner(path, options) as runner, OutputFolder(output) as folder:
        from reducer.pipeline import reduction

        return reduction.run(runner, folder, progress)
