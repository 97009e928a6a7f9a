"""`issue.md`, laid out as TVM's bug template asks."""

from __future__ import annotations

from reducer.report import privacy, wording
from reducer.report.templating import render
from reducer.result import Result


def text(result: Result) -> str:
    return render(
        "issue.md",
        result=result,
        say=wording,
        scrub=privacy.everywhere,
        repro=privacy.in_paths(result.repro),
        pass_repro=privacy.in_paths(result.pass_repro.text),
    )
