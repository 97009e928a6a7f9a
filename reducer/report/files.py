"""Write everything that goes beside `repro.py`."""

from __future__ import annotations

from collections.abc import Sequence

from reducer.report import issue, page, regression
from reducer.result import Result
from reducer.storage.folder import OutputFolder


def write(folder: OutputFolder, result: Result, original: str, steps: Sequence[str]) -> None:
    """`steps` holds each accepted script, from the one where the search began."""
    if result.pass_repro.text:
        folder.write("repro_pass.py", result.pass_repro.text)
    else:
        folder.remove("repro_pass.py")
    folder.write("issue.md", issue.text(result))
    folder.write("test_repro.py", regression.text(result))
    folder.write("report.html", page.text(result, original, steps))
    folder.write_json("result.json", result.to_json())  # last, since it says that all is there
