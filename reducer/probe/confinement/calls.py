"""Where nothing can confine native code: let a candidate make only those calls out of Python that the input made.

The input's own runs log each program that they start, and each file that they have TVM write. A candidate that is
about to make any other such call is ended first.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

from .. import jobs

REFUSED = 126  # the exit code of a candidate that was ended
STARTING = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")  # audit events


class Vetting(threading.local):
    def __init__(self, job: jobs.Job) -> None:
        self._job, self._is_vetted = job, False

    def install(self) -> None:
        if self._job.confinement and self._job.confinement.vets_calls:
            sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: Sequence[Any]) -> None:
        if event == "subprocess.Popen":
            self.vet(*arguments[1:4])
        elif event in STARTING:
            self.vet(arguments[:1] if event == "os.system" else arguments[-2])

    @contextlib.contextmanager
    def vetted(self, words: Any, cwd: Any = None, environment: Mapping[str, str] | None = None) -> Iterator[None]:
        """For a call that is made in other words than the script's."""
        self.vet(words, cwd, environment)
        before, self._is_vetted = self._is_vetted, True
        try:
            yield
        finally:
            self._is_vetted = before

    def vet(self, words: Any, cwd: Any = None, environment: Mapping[str, str] | None = None) -> None:
        confinement = self._job.confinement
        if confinement is None or not confinement.vets_calls or self._is_vetted or self._is_part_of_an_import():
            return
        listed = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        call = self._described(list(map(os.fsdecode, listed)), cwd, os.environ if environment is None else environment)
        if confinement.only_calls is None:
            self._log("calls", call)
        elif call not in confinement.only_calls:
            self._log("refused", call)
            os._exit(REFUSED)

    def _described(self, words: list[str], cwd: Any, environment: Mapping[str, str]) -> str:
        """All that decides what the call does, in words that stay the same from one scratch folder to the next."""
        used = sorted(set(re.findall(r"\$\{?(\w+)", " ".join(words))))
        parts = [
            os.path.abspath(os.fsdecode(cwd or ".")),
            *words,
            *(f"{name}={environment.get(name)}" for name in used),
        ]
        return json.dumps(list(filter(None, map(self._without_scratch, parts))))

    def _without_scratch(self, word: str) -> str:
        job = self._job
        word = re.sub(rf"{re.escape(job.scratch)}/tmp\b((?!\.\.)[^\s'\"])*", "", word)
        known = ((sys.executable, "python"), (job.script, "script"), (job.cwd, "."), (os.path.dirname(job.script), "."))
        for path, name in (*known, (job.scratch, "scratch")):
            word = word.replace(path, name)
        return word

    def _is_part_of_an_import(self) -> bool:
        """What an installed library starts while it loads takes no arguments from the script."""
        frame: FrameType | None = sys._getframe()
        while frame is not None and not frame.f_code.co_filename.startswith(self._job.scratch):
            if frame.f_code.co_name == "_load_unlocked":
                return True
            frame = frame.f_back
        return False

    def _log(self, name: str, line: str) -> None:
        with open(os.path.join(self._job.logs, name), "a") as file:
            file.write(line + "\n")
