"""Run versions of one input, each confined, in a process and a scratch folder of its own."""

from __future__ import annotations

import contextlib
import errno
import functools
import itertools
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from reducer import machine
from reducer.area import Area
from reducer.cancel import Cancel
from reducer.errors import LateError, ReduceError
from reducer.inputs import imports
from reducer.inputs.reading import Input
from reducer.options import Options
from reducer.privacy.origins import Origins
from reducer.privacy.vocabulary import vocabulary_of
from reducer.probe import boot, jobs
from reducer.probe.jobs import CANNOT_CONFINE, Confinement, Ending, Job, Mode, Watch
from reducer.probe.protocol import TENSORS, WIRE, Event
from reducer.running.interpreter import Interpreter, Preload
from reducer.running.server import ServerGoneError
from reducer.running.surroundings import Surroundings, stand_in

GRACE = 60.0  # seconds beyond --budget, in which the input may still show its failure
_RESTARTS = 2  # of a fork server, for one run
_LEAST_FREE_SPACE = 1 << 16
_LOGS = ("native", "fault", "hang", "native-child", "fault-child", "refused")
_RUNNERS = itertools.count()


@dataclass(frozen=True)
class Setting:
    """What a script needs besides its text, and how it is started."""

    beside: tuple[Path, ...] | None = None  # None: all that lay around the input
    arguments: tuple[str, ...] | None = None  # None: those that the input had
    mode: Mode = "fork"
    prelude: str = ""  # run by the fork server before its imports
    # In the mode "fresh": by each library of the input's, what may be loaded ahead for a script that imports it too.
    head_start: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @property
    def is_alone(self) -> bool:
        return self.beside == () and self.arguments == ()


@dataclass(frozen=True)
class Limits:
    timeout: float | None = None
    stall: float | None = None
    memory: int | None = None  # None: what the user gave, or else all that the machine can spare
    deadline: float | None = None  # of --budget, on the monotonic clock. None: the end of its grace


@dataclass(frozen=True)
class Launch:
    """What is started, where that is not `python script` with the script under the input's name."""

    name: str = ""
    command: tuple[str, ...] = ()  # it runs in the script's folder
    environment: Mapping[str, str] = field(default_factory=dict)
    is_ours: bool = False  # the script is no version of the input


@dataclass(frozen=True)
class RawRun:
    """What a run left behind, uninterpreted."""

    text: str
    scratch: str
    is_hooked: bool
    ending: Ending
    events: tuple[tuple[int, Event], ...]  # each with its process
    logs: dict[str, str]


class Runner:
    """Owns what all runs of one input share: its surroundings, and the tensors that its candidates load."""

    def __init__(self, interpreter: Interpreter, given: Input, options: Options, cwd: Path | None = None) -> None:
        self.interpreter, self.input, self.options = interpreter, given, options
        self.siblings = imports.siblings(given)
        texts = [given.text, *self.siblings.values(), *options.arguments, options.test or ""]
        self.surroundings = Surroundings(given.path, texts, cwd or Path.cwd())
        arguments = [*options.arguments, *(options.test or "").split()]
        self.origins = Origins(given.path, given.text, arguments, vocabulary_of(options.python))
        self.origins.add_files(given.path.parent / f"{name}.py" for name in self.siblings)
        self.tensors = interpreter.area.root / f"attachments-{next(_RUNNERS)}" / TENSORS
        self._calls: set[str] = set()  # the programs that the input starts, and the files that it has TVM write
        self._deadline = options.budget and time.monotonic() + options.budget + GRACE
        self._count = itertools.count(1)
        self.runs = 0

    def sibling(self, interpreter: Interpreter, script: Path | None = None) -> Runner:
        """For the same candidates under another interpreter, or in the place of another script."""
        given = replace(self.input, path=script) if script else self.input
        other = Runner(interpreter, given, self.options, script.parent if script else self.surroundings.cwd)
        other.tensors, other.origins, other._calls = self.tensors, self.origins, self._calls
        return other

    def close(self) -> None:
        self.interpreter.area.remove(self.tensors.parent)

    def run(
        self,
        text: str,
        setting: Setting,
        watch: Watch,
        limits: Limits,
        cancel: Cancel | None = None,
        launch: Launch | None = None,
    ) -> RawRun:
        """Raises LateError at the deadline."""
        attempt = functools.partial(self._run, text, setting, watch, limits, cancel or Cancel(), launch or Launch())
        for _ in range(_RESTARTS):
            with contextlib.suppress(ServerGoneError):
                return attempt()
        return attempt()

    def _run(self, text: str, setting: Setting, watch: Watch, limits: Limits, cancel: Cancel, launch: Launch) -> RawRun:
        preload = Preload(setting.prelude)
        if setting.mode == "fresh" and (shared := self._shared_imports(text, setting)):
            setting, preload = replace(setting, mode="fork"), shared
        scratch = self.interpreter.area.new_folder("run-")
        try:
            job = self._job(scratch, text, setting, watch, limits, launch)
            ending = self.interpreter.run(job, cancel, preload)
            if ending.ending == "late":
                raise LateError
            self.runs = next(self._count)
            if shutil.disk_usage(scratch.root).free < _LEAST_FREE_SPACE:  # its logs may be cut short
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.interpreter.area.root))
            if ending.code == 127 and ending.output.startswith(CANNOT_CONFINE):
                raise ReduceError(f"{ending.output.strip()}. Copy the script to a local folder, and try there.")
            if text == self.input.text:
                self._calls.update(_read(job, "calls").splitlines())
            logs = {name: _read(job, name) for name in _LOGS}
            if not launch.is_ours:
                self.origins.add_files(_read(job, "reads").split("\0"))
            return RawRun(text, job.scratch, job.mode != "command", ending, self._events(job), logs)
        finally:
            scratch.remove()

    def _shared_imports(self, text: str, setting: Setting) -> Preload | None:
        """Never a library that this script has dropped, or the search could not tell that the failure needs it."""
        if not setting.head_start:
            return None
        libraries = imports.libraries(replace(self.input, text=text))
        kept = {*libraries, *(name.partition(".")[0] for name in libraries)}
        modules = tuple(name for library, loaded in setting.head_start if library in kept for name in loaded)
        preload = Preload(modules=modules)
        return preload if modules and self.interpreter.can_fork(preload) else None

    def _job(self, scratch: Area, text: str, setting: Setting, watch: Watch, limits: Limits, launch: Launch) -> Job:
        logs, temporary = scratch.make_folder("logs"), scratch.make_folder("tmp")
        files, has_overlays = Area(scratch.make_folder("files")), self.interpreter.has_overlays
        underlays = self.surroundings.underlays(files.root) if has_overlays and setting.beside is None else ()
        folder, cwd = self._lay_out(files, setting, has_underlays=bool(underlays))
        script = folder / (launch.name or self.input.script_name)
        files.write(script, text.encode())
        if f"{TENSORS}/" in text and self.tensors.exists() and not os.path.lexists(cwd / TENSORS):
            files.link(self.tensors, cwd / TENSORS)
        elif setting.beside is None and any(map(self.surroundings.cwd.is_relative_to, self.options.writable)):
            cwd = self.surroundings.cwd  # a stand-in could not pass new files on
        writable = [self.interpreter.shared, *self.options.writable]
        if watch.store:
            writable.append(self.interpreter.area.make_folder(Path(watch.store)))
        confinement = Confinement(has_overlays, tuple(map(str, writable)), underlays)
        if not self.interpreter.confines_programs and not launch.is_ours:
            only = None if text == self.input.text else tuple(sorted(self._calls.copy()))
            confinement = replace(confinement, vets_calls=True, only_calls=only)
        arguments = self.options.arguments if setting.arguments is None else setting.arguments
        if has_overlays:
            plain = (self.interpreter.python, str(script), *arguments)
        else:  # only Python can be given private copies, and only from within
            plain = (self.interpreter.python, boot.__file__, "redirect", str(logs / jobs.JOB))
        return Job(
            mode=setting.mode,
            scratch=str(scratch.root),
            logs=str(logs),
            cwd=str(folder if launch.command else cwd),
            script=str(script),
            arguments=arguments,
            environment={"TMPDIR": str(temporary), "PYTHONDONTWRITEBYTECODE": "1", **launch.environment},
            confinement=confinement,
            memory=self.options.memory or limits.memory or machine.usable_memory() * 9 // 10,
            timeout=limits.timeout,
            stall=limits.stall,
            deadline=limits.deadline or self._deadline,
            command=launch.command or plain,
            watch=watch,
        )

    def _lay_out(self, files: Area, setting: Setting, has_underlays: bool) -> tuple[Path, Path]:
        """Returns the stand-ins for the script's folder and for the working directory."""
        if setting.beside == ():
            return files.root, files.root
        if setting.beside is None:
            self.surroundings.build_whole(files, self.options.writable, has_underlays)
        else:
            self.surroundings.build(files, setting.beside)
        return stand_in(files.root, self.surroundings.folder), stand_in(files.root, self.surroundings.cwd)

    def _events(self, job: Job) -> tuple[tuple[int, Event], ...]:
        # A saved tensor is known by the relative path from which a script loads it.
        log = _read(job, "events").replace(f"{self.tensors.parent}/", "")
        events = []
        for line in log.splitlines():
            process, _, message = line.partition(" ")
            with contextlib.suppress(ValueError):  # the last line of a process that was killed
                events.append((int(process), WIRE.loads(message)))
        return tuple(events)


def _read(job: Job, log: str) -> str:
    try:
        return Path(job.logs, log).read_text(errors="replace")
    except FileNotFoundError:
        return ""
