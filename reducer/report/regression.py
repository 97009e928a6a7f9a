"""`test_repro.py`: a pytest test that fails while the bug is there."""

from __future__ import annotations

import re

from reducer.formatting import formatted
from reducer.report import wording
from reducer.report.templating import render
from reducer.result import Result

_FLAKY_RUNS = 20


def _literal(script: str) -> str:
    quotes = next((each for each in ('"""', "'''") if each not in script), None)
    return f"r{quotes}\n{script}{quotes}" if quotes else repr(script)


def text(result: Result) -> str:
    signature, title = result.signature, wording.title(result)
    is_printed = signature.kind in ("exception", "mismatch") and not signature.fatal
    # A caught exception leaves the exit code at 0. Its numbers may differ from run to run, but its words do not.
    phrases = re.findall(r"[A-Za-z][A-Za-z _]+[A-Za-z]", signature.message.strip().partition("\n")[0])
    return formatted(
        render(
            "test_repro.py",
            result=result,
            title=title.replace('"', "'"),
            name="_".join(re.findall(r"[a-z0-9]+", title.partition(":")[0].lower())),
            script=_literal(result.repro),
            printed=max(phrases, key=len, default=signature.name) if is_printed else "",
            runs=_FLAKY_RUNS if result.failures < result.trials else 1,
        )
    )
