"""Every hook into TVM, torch and NumPy, installed as each of them is imported."""

from __future__ import annotations

import functools
import glob
import os
import re
import sys
import time
from typing import Any

from .. import events, patching, protocol, state
from ..patching import when_imported
from ..shared import family
from . import comparisons, compiling, frontends, pass_sources, passes, printing, running, schedules, tuning

_SLOW_IMPORT = 3.0  # seconds; starting another fork server takes about as long


def install() -> None:
    for member in family.MEMBERS:
        if member.root == member.core:
            for hooks in (passes, running, schedules, printing):
                when_imported(member.core, functools.partial(hooks.install, member))
            when_imported(f"{member.core}.te", running.follow_tensor_expressions)
        when_imported(member.root, functools.partial(compiling.install, member))
    for name in family.of_all(lambda member: member.pass_modules):
        when_imported(name, pass_sources.wrap_factories)
    when_imported("tvm.relax", compiling.follow_pipelines)
    when_imported("tvm.relax.frontend.torch.dynamo", compiling.install_in_dynamo)
    frontends.install()
    tuning.install()
    comparisons.install()


def report_location() -> None:
    for member in family.MEMBERS:
        when_imported(member.root, _report)


def _report(root: Any) -> None:
    folder, watch = os.path.dirname(root.__file__), state.watch()
    libraries = _libraries() if watch.observe or watch.locate else ()
    events.emit(protocol.Loaded(folder, _stamp(folder, libraries) if watch.observe else "", libraries))


def _libraries() -> tuple[str, ...]:
    with open("/proc/self/maps", errors="replace") as maps:
        return tuple(sorted(set(re.findall(r"(?m) (/.*/lib(?:tvm|tilelang)[^/]*\.so)$", maps.read()))))


def _stamp(folder: str, libraries: tuple[str, ...]) -> str:
    """When the package's sources, or one of its libraries, last changed."""
    sources = glob.glob(os.path.join(glob.escape(folder), "**", "*.py"), recursive=True)
    return str(max(os.stat(path).st_mtime_ns for path in (folder, *libraries, *sources) if os.path.exists(path)))


def report_slow_imports() -> None:
    """MetaSchedule imports its tensor intrinsics on first use, which takes 15 to 35 s."""
    roots = tuple(f"{member.root}." for member in family.MEMBERS)

    def report(started: float, module: Any) -> None:
        if time.monotonic() - started > _SLOW_IMPORT:
            events.emit(protocol.SlowImport(module.__name__))

    def time_import(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import" and arguments[0].startswith(roots):
            when_imported(arguments[0], functools.partial(report, time.monotonic()))

    sys.addaudithook(time_import)


def report_failures() -> None:
    for what, error in patching.failures.items():
        events.degrade(what, error)
