"""Every hook into TVM, torch and numpy, installed as each of them is imported."""

from __future__ import annotations

from ..patching import when_imported
from . import comparisons, compiling, frontends, passes, schedules


def install() -> None:
    when_imported("tvm", passes.install)
    when_imported("tvm", compiling.install)
    when_imported("tvm", schedules.install)
    frontends.install()
    comparisons.install()
