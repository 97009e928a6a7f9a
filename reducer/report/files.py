"""Write everything that goes beside `repro.py`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loguru import logger

from reducer.degradation import Degradations
from reducer.report import issue, page, privacy, regression
from reducer.result import Result
from reducer.storage.folder import OutputFolder


def write(
    folder: OutputFolder, result: Result, original: str, steps: Sequence[str], degradations: Degradations
) -> Result:
    """`steps` holds each accepted script, from the one where the search began. Returns the result as it is written."""
    drawings = page.drawings(result, steps, degradations)
    result = replace(result, degraded=degradations.all())
    optional = {
        "repro_pass.py": result.pass_repro.text,
        "workaround.py": result.workaround.text if result.workaround else "",
        "repro_upstream.py": result.cause.upstream if result.cause else "",
    }
    for name, text in optional.items():
        if text:
            folder.write(name, text)
        else:
            folder.set_aside(name)  # from before --resume
    for name, text in (("repro.py", result.repro), ("The input", original), ("The message", result.signature.message)):
        if privacy.without_secrets(text) != text:
            logger.warning(
                f"{name} holds what looks like a credential. It is masked in issue.md and report.html, "
                "but not in the scripts or in result.json: check those before you share them."
            )
            break
    folder.write("issue.md", issue.text(result))
    folder.write("test_repro.py", regression.text(result))
    folder.write("report.html", page.text(result, original, drawings))
    folder.write_json("result.json", result.to_json())  # last, since it says that all is there
    return result
