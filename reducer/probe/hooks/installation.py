"""Every hook into TVM, torch and NumPy, installed as each of them is imported."""

from __future__ import annotations

import functools
import glob
import os
import re
from typing import Any

from .. import events, patching, protocol, state
from ..patching import when_imported
from ..shared import family
from . import comparisons, compiling, frontends, pass_sources, passes, printing, running, schedules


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
    comparisons.install()


def report_location() -> None:
    for member in family.MEMBERS:
        when_imported(member.root, _report)


def _report(root: Any) -> None:
    folder = os.path.dirname(root.__file__)
    events.emit(protocol.Loaded(folder, _stamp(folder) if state.watch().observe else ""))


def _stamp(folder: str) -> str:
    """When the package's sources, or a library of it that is loaded, last changed."""
    with open("/proc/self/maps", errors="replace") as maps:
        libraries = set(re.findall(r"(?m) (/.*/libtvm[^/]*\.so)$", maps.read()))
    sources = glob.glob(os.path.join(glob.escape(folder), "**", "*.py"), recursive=True)
    return str(max(os.stat(path).st_mtime_ns for path in (folder, *libraries, *sources) if os.path.exists(path)))


def report_failures() -> None:
    for what, error in patching.failures.items():
        events.degrade(what, error)
