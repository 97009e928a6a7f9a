"""Report pytest's own account of each session. What it prints depends on the user's configuration."""

from __future__ import annotations

from typing import Any

from .. import events, protocol
from ..patching import when_imported, wrap


class _SessionPlugin:
    """A pytest plugin, for one session."""

    def __init__(self) -> None:
        self._passed = 0
        self._deselected = 0
        self._failed: list[str] = []
        self._skipped: list[str] = []

    def pytest_collectreport(self, report: Any) -> None:
        self._count_unless_passed(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.passed and report.when == "call":
            self._passed += 1
        self._count_unless_passed(report)

    def _count_unless_passed(self, report: Any) -> None:
        if report.failed:
            self._failed.append(report.nodeid)
        elif report.skipped:
            has_reason = isinstance(report.longrepr, tuple)  # of a file, a line and the reason
            self._skipped.append(report.longrepr[2] if has_reason else "expected to fail")

    def pytest_deselected(self, items: Any) -> None:
        self._deselected += len(items)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        failed, skipped = tuple(self._failed), tuple(self._skipped)
        events.emit(protocol.Tested(int(exitstatus), self._passed, failed, skipped, self._deselected))


def watch() -> None:
    when_imported("_pytest.config", lambda config: wrap(config.PytestPluginManager, "__init__", _with_listener))


def _with_listener(original: Any, manager: Any) -> None:
    original(manager)
    manager.register(_SessionPlugin())
