"""Every hook into TVM, torch and NumPy, installed as each of them is imported."""

from __future__ import annotations

import functools
import glob
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from .. import events, patching, protocol, state
from ..patching import when_imported
from ..shared import family
from . import comparisons, compiling, converters, frontends, pass_sources, passes, printing, running, schedules, tuning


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
    converters.install()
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


class _ImportListener:
    """A finder that finds nothing. It hears of `importlib.import_module` too, as an audit hook does not."""

    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        self._is_wanted = is_wanted
        self._heard: set[str] = set()

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> None:
        if self._is_wanted(name) and name not in self._heard:
            self._heard.add(name)
            events.emit(protocol.Importing(name))
            when_imported(name, lambda _module: events.emit(protocol.Importing(name, is_done=True)))


def report_late_imports() -> None:
    """MetaSchedule imports its tensor intrinsics on first use, and `transformers` each of its models."""
    loaded = set(sys.modules) - {__name__.partition(".")[0], "_tvm_reduce_shared"}
    sys.meta_path.insert(0, _ImportListener(lambda name: name.partition(".")[0] in loaded))


def report_libraries() -> None:
    standard = getattr(sys, "stdlib_module_names", ())  # since Python 3.10
    sys.meta_path.insert(0, _ImportListener(lambda name: "." not in name and name not in standard))


def report_failures() -> None:
    for what, error in patching.failures.items():
        events.degrade(what, error)
