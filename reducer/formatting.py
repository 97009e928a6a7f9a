"""Lay a script out as a careful person would."""

from __future__ import annotations

import subprocess

from ruff.__main__ import find_ruff_bin

_WIDTH = 110
_LONGEST_LINE = 10_000  # a longer one is data, which would become a line for each number


def formatted(text: str) -> str:
    """The text unchanged, should the formatter refuse it."""
    if max(map(len, text.splitlines()), default=0) > _LONGEST_LINE:
        return text
    command = [find_ruff_bin(), "format", "--isolated", "--no-cache", f"--line-length={_WIDTH}", "-"]
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="backslashreplace")
    return result.stdout if result.returncode == 0 else text
