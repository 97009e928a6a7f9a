"""Run one script as `python script.py` would, with our hooks watching."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import importlib.machinery
import os
import random
import runpy
import sys
import threading
import types
from typing import Any, NoReturn

from .. import boot, events, jobs, protocol
from ..audits import audit
from ..confinement import redirection
from ..confinement.calls import Vetting
from ..hooks import calls, coverage, exceptions, installation, replaying, seen, tuning
from ..patching import when_imported, wrap
from . import crashes, offspring, pools, reads, shortcuts

_boot: list[types.ModuleType] = []  # keeps our own __main__ alive once the script has taken its name


def command(job: jobs.Job) -> list[str]:
    """Starts the job in a fresh interpreter."""
    return [sys.executable, boot.__file__, "run", describe(job)]


def describe(job: jobs.Job) -> str:
    """Returns the file from which another interpreter can read it."""
    description = os.path.join(job.logs, jobs.JOB)
    with contextlib.suppress(FileExistsError), open(description, "x") as file:  # an earlier child may be reading it
        file.write(protocol.WIRE.dumps(job))
    return description


def _described(description: str) -> jobs.Job:
    with open(description) as file:
        job: jobs.Job = protocol.WIRE.loads(file.read())
    return job


def main(arguments: list[str]) -> None:
    """In a fresh interpreter, which then shuts down as usual: some crashes come at exit.

    Further arguments are those of a Python that the script has started.
    """
    job = join(arguments[0], is_child=len(arguments) > 1)
    sys.exit(_execute(arguments[1:] or [job.script, *job.arguments]))


def join(description: str, is_child: bool) -> jobs.Job:
    job = _described(description)
    _prepare(job, is_child)
    shortcuts.install()
    installation.install()
    return job


def run_forked(job: jobs.Job) -> NoReturn:
    atexit._clear()  # those belong to the server
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    # Without this every child would draw the same numbers, and a flaky script would look reliable.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    _prepare(job, is_child=False)
    pools.fork_workers()
    code = _execute([job.script, *job.arguments])
    with contextlib.suppress(Exception):  # as at any exit, an error here does not change the code
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)


def run_unhooked(arguments: list[str]) -> None:
    """With no hook but those that confine it."""
    job = _described(arguments[0])
    redirection.install(job, Vetting(job))
    sys.argv = [job.script, *job.arguments]
    sys.path.insert(0, os.path.dirname(job.script))
    runpy.run_path(job.script, run_name="__main__")


def _prepare(job: jobs.Job, is_child: bool) -> None:
    events.start(job)
    crashes.watch(is_child)
    exceptions.watch()
    vetting = Vetting(job)
    offspring.watch(lambda: command(job), vetting)
    reads.watch(job, is_child)
    when_imported("_pytest.faulthandler", crashes.keep_from_pytest)
    installation.report_location()
    if job.watch.observe and job.mode == "fork":
        installation.report_late_imports()
    elif job.watch.observe and not is_child:
        installation.report_libraries()
    if job.watch.locate:
        coverage.watch()
    if job.watch.records_calls:
        calls.record()
    if job.watch.seed:
        _seed_everything()
    sys.dont_write_bytecode = True
    if job.watch.facts and not is_child:
        seen.install()
    redirection.install(job, vetting)


def _seed_everything() -> None:
    def seed_numpy(module: Any) -> None:
        module.seed(0)
        wrap(module, "default_rng", lambda original, seed=None: original(0 if seed is None else seed))

    random.seed(0)
    when_imported("numpy.random", seed_numpy)
    when_imported("torch", lambda torch: torch.default_generator.manual_seed(0))


def _execute(argv: list[str]) -> int:
    pid = os.getpid()
    code = _run_as_main(argv)
    if os.getpid() == pid:
        installation.report_failures()
        events.emit(protocol.Finished(code))
        if crossing := audit.run(script_failed=bool(code)):
            replaying.replay(crossing, script_failed=bool(code))
        tuning.audit()
    return code


def _run_as_main(argv: list[str]) -> int:
    path, sys.argv = os.path.abspath(argv[0]), argv
    sys.path.insert(0, os.path.dirname(path))
    module = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __builtins__=builtins, __loader__=loader, __cached__=None)
    _boot.append(sys.modules["__main__"])
    sys.modules["__main__"] = module
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))
    except SystemExit as request:
        if request.code:
            exceptions.record_exit(request)
        if request.code is None or isinstance(request.code, int):
            return (request.code or 0) & 0xFF
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        exceptions.record(error, fatal=True)
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0
