"""Run one script as `python script.py` would, with our hooks watching."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import importlib.machinery
import json
import os
import random
import sys
import threading
import types
from typing import Any, NoReturn

from .. import events
from ..hooks import exceptions, installation, seen
from ..patching import when_imported, wrap
from . import confinement, crashes


def main(arguments: list[str]) -> None:
    """In a fresh interpreter, which then shuts down as usual: some crashes come at exit."""
    with open(arguments[0]) as file:
        _prepare(json.load(file))
    installation.install()
    sys.exit(_execute())


def run_forked(job: dict[str, Any]) -> NoReturn:
    atexit._clear()  # those belong to the server
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    # Without this every child would draw the same numbers, and a flaky script would look reliable.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    _prepare(job)
    code = _execute()
    with contextlib.suppress(Exception):
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)


def _prepare(job: dict[str, Any]) -> None:
    events.start(job)
    crashes.watch()
    exceptions.watch()
    when_imported("_pytest.faulthandler", crashes.keep_from_pytest)
    when_imported("tvm", lambda tvm: events.emit("tvm", path=os.path.dirname(tvm.__file__)))
    if job["seed"]:
        _seed_everything()
    sys.dont_write_bytecode = True
    if job["facts"]:
        seen.install()
    if job["writable"] is None:
        confinement.record_writes(job["scratch"])
    else:
        confinement.refuse_writes(job["scratch"], job["writable"])


def _seed_everything() -> None:
    def seed_numpy(module: Any) -> None:
        module.seed(0)
        wrap(module, "default_rng", lambda original, seed=None: original(0 if seed is None else seed))

    random.seed(0)
    when_imported("numpy.random", seed_numpy)
    when_imported("torch", lambda torch: torch.default_generator.manual_seed(0))


def _execute() -> int:
    path = events.job["script"]
    sys.argv = [path, *events.job["arguments"]]
    sys.path.insert(0, os.path.dirname(path))
    module = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __builtins__=builtins, __loader__=loader, __cached__=None)
    _boot.append(sys.modules["__main__"])
    sys.modules["__main__"] = module
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return (request.code or 0) & 0xFF
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        exceptions.record(error, fatal=True)
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


_boot: list[types.ModuleType] = []  # keeps our own __main__ alive once the script has taken its name
