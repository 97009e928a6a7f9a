"""Carry our hooks into the Pythons that a script starts, since reporters often run the crashing part in one.

A forked child has them already.
"""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from .. import boot, events, protocol
from ..confinement.calls import STARTING, Vetting
from ..patching import when_imported, wrap

_AS_A_COMMAND = "import sys; sys.path[0] = ''; sys.argv[0] = '-c'\nexec(compile({code!r}, __file__, 'exec'))"
_JOIN = (
    "import importlib, runpy\n"
    "runpy.run_path({boot!r})['load_packages']()\n"
    "importlib.import_module({package!r} + '.process.child').join({job!r}, True)"
)


class _Joining:
    """Unpickled in a process that multiprocessing has spawned, this installs the hooks there."""

    def __init__(self, description: str) -> None:
        self._code = _JOIN.format(boot=boot.__file__, package=boot.PACKAGE, job=description)

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (self._code, {})


def watch(command: Callable[[], list[str]], vetting: Vetting) -> None:
    """`command` gives what starts this job in a fresh interpreter; its last word is the job's description."""

    def prepare(plain: Any, *args: Any, **kwargs: Any) -> Any:
        return {**plain(*args, **kwargs), "tvm_reduce": _Joining(command()[-1])}

    def start(plain: Any, process: Any, /, args: Any, *more: Any, **kwargs: Any) -> None:
        with vetting.vetted(args, kwargs.get("cwd"), kwargs.get("env")):
            _start(command, plain, process, args, *more, **kwargs)

    when_imported("multiprocessing.spawn", lambda module: wrap(module, "get_preparation_data", prepare))
    when_imported("subprocess", lambda module: wrap(module.Popen, "__init__", start))
    sys.addaudithook(_report_start)


def _report_start(event: str, _arguments: Any) -> None:
    if event in STARTING and not events.is_own_work():
        events.emit(protocol.Spawned())


def _start(command: Callable[[], list[str]], plain: Any, process: Any, /, args: Any, *more: Any, **kwargs: Any) -> None:
    words = list(map(os.fsdecode, args)) if isinstance(args, (list, tuple)) else []
    if len(words) < 2 or words[0] != sys.executable or kwargs.get("shell") or not events.is_scripts_call():
        plain(process, args, *more, **kwargs)
    elif words[1] == "-c" and len(words) > 2:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".py", delete=False) as file:
            file.write(_AS_A_COMMAND.format(code=words[2]))
        plain(process, [*command(), file.name, *words[3:]], *more, **kwargs)
    else:
        plain(process, [*command(), *words[1:]] if words[1].endswith(".py") else args, *more, **kwargs)
    process.args = args
