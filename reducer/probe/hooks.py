"""Every hook into TVM, torch and numpy, installed as each of them is imported."""

from __future__ import annotations

from . import builds, comparisons, frontends, passes, schedules
from .patching import when_imported


def install() -> None:
    when_imported("tvm", passes.install)
    when_imported("tvm", builds.install)
    when_imported("tvm", schedules.install)
    frontends.install()
    comparisons.install()
