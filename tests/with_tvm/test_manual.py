"""The three pages that follow a sample show what the product really prints."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support.commands import ROOT

VARYING = re.compile(r"in \d+ s\b|\+0x[0-9a-f]+")  # a time, and an offset within a library


def commands_on(page):
    """Yield each command of a page with the lines that it is shown to print."""
    for block in MarkdownIt().parse((ROOT / "docs" / page).read_text()):
        for part in re.split(r"(?m)^\$ ", block.content)[1:] if block.info == "console" else ():
            command, *shown = part.splitlines()
            yield command, shown


def pattern(shown):
    """A line of three dots stands for any lines."""
    parts = (
        r"(?:.*\n)*?" if line.strip() == "..." else re.escape(VARYING.sub("", line).rstrip()) + r"\n" for line in shown
    )
    return "".join(parts)


@pytest.mark.parametrize("page", ["file-a-bug.md", "run-a-model.md", "sort-fuzzer-output.md"])
def test_a_page_shows_what_its_commands_print(page, tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    commands = list(commands_on(page))
    assert len(commands) > 1
    for command, shown in commands:
        done = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=environment, capture_output=True, text=True)
        printed = "".join(f"{VARYING.sub('', line).rstrip()}\n" for line in done.stdout.splitlines())
        assert re.fullmatch(pattern(shown), printed), f"$ {command}\n{done.stdout}{done.stderr[-2000:]}"
