"""Run versions of one input, each confined, in a process and a scratch folder of its own."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducer import machine
from reducer.errors import ReduceError
from reducer.inputs import imports
from reducer.inputs.reading import Input
from reducer.options import Options
from reducer.probe import boot
from reducer.probe.process.removal import remove_tree
from reducer.probe.protocol import CANNOT_CONFINE, TENSORS, WIRE, Confinement, Ending, Event, Job, Mode, Watch
from reducer.running.interpreter import Interpreter
from reducer.running.server import ServerGoneError
from reducer.running.surroundings import Surroundings
from reducer.search.cancel import Cancel

_RESTARTS = 2  # of a fork server, for one run
_LEAST_FREE_SPACE = 1 << 16
_LOGS = ("native", "fault", "hang", "native-child", "fault-child")


@dataclass(frozen=True)
class Setting:
    """What a script needs besides its text, and how it is started."""

    beside: tuple[Path, ...] | None = None  # None: all that lay around the input
    arguments: tuple[str, ...] | None = None  # None: those that the input had
    mode: Mode = "fork"
    prelude: str = ""  # run by the fork server before its imports

    @property
    def is_alone(self) -> bool:
        return self.beside == () and self.arguments == ()


@dataclass(frozen=True)
class Limits:
    timeout: float | None = None
    stall: float | None = None
    memory: int | None = None  # None: what the user gave, or else all that the machine can spare


@dataclass(frozen=True)
class Run:
    """What a run left behind, uninterpreted."""

    text: str
    scratch: str
    is_hooked: bool
    ending: Ending
    events: tuple[tuple[int, Event], ...]  # each with its process
    logs: dict[str, str]


class Runner:
    """Owns what all runs of one input share: its surroundings, and the tensors that its candidates load."""

    def __init__(self, interpreter: Interpreter, given: Input, options: Options) -> None:
        self.interpreter, self.input, self.options = interpreter, given, options
        self.siblings = imports.siblings(given)
        texts = [given.text, *self.siblings.values(), *options.arguments, options.test or ""]
        self.surroundings = Surroundings(given.path, texts, Path.cwd())
        self.tensors = interpreter.folder / f"attachments-{next(_RUNNERS)}" / TENSORS
        self._count = itertools.count(1)
        self.runs = 0

    def share_tensors(self, other: Runner) -> None:
        self.tensors = other.tensors

    def close(self) -> None:
        shutil.rmtree(self.tensors.parent, ignore_errors=True)

    def run(
        self,
        text: str,
        setting: Setting,
        watch: Watch,
        limits: Limits,
        cancel: Cancel | None = None,
        command: Sequence[str] = (),
        name: str = "",
    ) -> Run:
        """`command` takes the place of `python script`, and runs in the script's folder."""

        def make_job(scratch: Path) -> Job:
            return self._job(scratch, text, setting, watch, limits, tuple(command), name or self.input.script_name)

        for _ in range(_RESTARTS):
            with contextlib.suppress(ServerGoneError):
                return self._run_once(make_job, text, setting.prelude, cancel or Cancel())
        return self._run_once(make_job, text, setting.prelude, cancel or Cancel())

    def _run_once(self, make_job: Callable[[Path], Job], text: str, prelude: str, cancel: Cancel) -> Run:
        scratch = Path(tempfile.mkdtemp(prefix="run-", dir=self.interpreter.folder))
        try:
            job = make_job(scratch)
            ending = self.interpreter.run(job, cancel, prelude)
            self.runs = next(self._count)
            if shutil.disk_usage(scratch).free < _LEAST_FREE_SPACE:  # its logs may be cut short
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.interpreter.folder))
            if ending.code == 127 and ending.output.startswith(CANNOT_CONFINE):
                raise ReduceError(f"{ending.output.strip()}. Copy the script to a local folder, and try there.")
            logs = {name: _read(scratch / "logs" / name) for name in _LOGS}
            return Run(text, str(scratch), job.mode != "command", ending, self._events(scratch), logs)
        finally:
            remove_tree(str(scratch))

    def _job(
        self,
        scratch: Path,
        text: str,
        setting: Setting,
        watch: Watch,
        limits: Limits,
        command: tuple[str, ...],
        name: str,
    ) -> Job:
        for part in ("logs", "tmp", "files"):
            (scratch / part).mkdir()
        root, has_overlays = scratch / "files", self.interpreter.has_overlays
        underlays = self.surroundings.underlays(root) if has_overlays and setting.beside is None else ()
        if setting.beside == ():
            folder = cwd = root
        else:
            placed = () if underlays else self.surroundings.entries if setting.beside is None else setting.beside
            folder, cwd = self.surroundings.build(root, placed)
        script = folder / name
        script.unlink(missing_ok=True)  # never write through a link to a file of the user's
        script.write_text(text, encoding="utf-8")
        writable = [self.interpreter.folder / "shared", *self.options.writable]
        if watch.store:
            self.tensors.mkdir(parents=True, exist_ok=True)
            writable.append(self.tensors)
        if f"{TENSORS}/" in text and self.tensors.exists() and not os.path.lexists(cwd / TENSORS):
            (cwd / TENSORS).symlink_to(self.tensors)
        confinement = Confinement(has_overlays, tuple(map(str, writable)), underlays)
        arguments = self.options.arguments if setting.arguments is None else setting.arguments
        python = [self.interpreter.python]
        if not has_overlays:  # only Python can be given private copies, and only from within
            python += [boot.__file__, "redirect", str(scratch), os.pathsep.join(confinement.writable)]
        return Job(
            mode=setting.mode,
            scratch=str(scratch),
            logs=str(scratch / "logs"),
            cwd=str(folder if command else cwd),
            script=str(script),
            arguments=arguments,
            environment={"TMPDIR": str(scratch / "tmp"), "PYTHONDONTWRITEBYTECODE": "1"},
            confinement=confinement,
            memory=self.options.memory or limits.memory or machine.usable_memory() * 9 // 10,
            timeout=limits.timeout,
            stall=limits.stall,
            command=command or (*python, str(script), *arguments),
            watch=watch,
        )

    def _events(self, scratch: Path) -> tuple[tuple[int, Event], ...]:
        # A saved tensor is known by the relative path from which a script loads it.
        log = _read(scratch / "logs" / "events").replace(f"{self.tensors.parent}/", "")
        events = []
        for line in log.splitlines():
            process, _, message = line.partition(" ")
            with contextlib.suppress(ValueError):  # the last line of a process that was killed
                events.append((int(process), WIRE.loads(message)))
        return tuple(events)


_RUNNERS = itertools.count()


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""
