"""Run versions of one input, each in a process and scratch folder of its own."""

from __future__ import annotations

import errno
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from loguru import logger

from reducer.inputs import imports
from reducer.inputs.reading import Input
from reducer.judging import outcome
from reducer.judging.outcome import Outcome
from reducer.options import Options
from reducer.running.interpreter import Interpreter
from reducer.running.job import Cancel, Job, Mode, Watch
from reducer.running.surroundings import Surroundings

_BOUND_NAME = re.compile(r"(?m)\b(?:def|for|as) (\w+)|^\s*(\w+)\s*[=:,]|[(,]\s*(\w+)\s*:|name=['\"](\w+)")
_LEAST_FREE_SPACE = 1 << 16


class Runner:
    def __init__(self, interpreter: Interpreter, given: Input, options: Options) -> None:
        self.interpreter, self.input, self.options = interpreter, given, options
        self.siblings = imports.siblings(given)
        texts = [given.text, *self.siblings.values(), *options.arguments, options.test or ""]
        self.surroundings = Surroundings(given.path, texts, Path.cwd())
        self.mode: Mode = "fork"  # for candidates
        self.prelude = ""
        self.writable = [("create", str(path)) for path in (interpreter.folder / "shared", *options.writable)]
        self._count = itertools.count(1)
        self.runs = 0

    def run(
        self,
        text: str,
        mode: Mode | None = None,
        watch: Watch | None = None,
        *,
        timeout: float | None,
        stall: float | None = None,
        cancel: Cancel | None = None,
        confined: bool = True,
        beside: Collection[Path] | None = None,
        arguments: Sequence[str] | None = None,
        command: Sequence[str] = (),
        name: str = "",
    ) -> Outcome:
        """`beside` holds the user's files that the script finds around it; by default, all of them."""
        scratch = Path(tempfile.mkdtemp(prefix="run-", dir=self.interpreter.folder))
        try:
            for part in ("logs", "tmp"):
                (scratch / part).mkdir()
            folder, cwd = self.surroundings.build(scratch / "files", beside)
            script = folder / (name or self.input.script_name)
            script.unlink(missing_ok=True)  # never write through a link to a file of the user's
            script.write_text(text, encoding="utf-8")
            arguments = self.options.arguments if arguments is None else arguments
            job = Job(
                mode=mode or self.mode,
                scratch=str(scratch),
                logs=str(scratch / "logs"),
                cwd=str(folder if command else cwd),
                script=str(script),
                arguments=arguments,
                environment={"TMPDIR": str(scratch / "tmp"), "PYTHONDONTWRITEBYTECODE": "1"},
                writable=self.writable if confined else None,
                memory=self.options.memory_limit,
                timeout=timeout,
                stall=stall,
                command=command or [self.interpreter.python, str(script), *arguments],
                watch=watch or Watch(),
            )
            ending = self.interpreter.run(job, cancel or Cancel(), self.prelude)
            self.runs = next(self._count)
            if shutil.disk_usage(scratch).free < _LEAST_FREE_SPACE:  # its logs may be cut short
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.interpreter.folder))
            result = outcome.read(job, ending, frozenset(itertools.chain(*_BOUND_NAME.findall(text))))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        for note in result.notes:
            logger.debug(f"A hook failed: {note}")
        return result
