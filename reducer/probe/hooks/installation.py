"""Every hook into TVM, torch and NumPy, installed as each of them is imported."""

from __future__ import annotations

import functools
import os
from typing import Any

from .. import events, patching, protocol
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
    frontends.install()
    comparisons.install()


def report_location() -> None:
    for member in family.MEMBERS:
        when_imported(member.root, _report)


def _report(root: Any) -> None:
    events.emit(protocol.Loaded(os.path.dirname(root.__file__)))


def report_failures() -> None:
    for what, error in patching.failures.items():
        events.degrade(what, error)
