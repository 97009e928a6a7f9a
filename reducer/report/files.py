"""Write everything that goes beside `repro.py`."""

from __future__ import annotations

from dataclasses import replace

from loguru import logger

from reducer.degradation import Degradations
from reducer.judging.case import Case
from reducer.report import issue, page, privacy, regression
from reducer.result import Result
from reducer.secrets import with_texts
from reducer.storage.folder import OutputFolder


def write(folder: OutputFolder, result: Result, case: Case, degradations: Degradations) -> Result:
    """Returns the result as it is written."""
    secrets, survivors = case.judge.runner.secrets, {tag for _, tag in case.script.tags}
    steps = [case.flat or case.history[0].text, *(each.text for each in case.history[1:])]
    drawings = with_texts(page.drawings(result, steps, survivors, degradations), secrets.masked)
    result = replace(result, degraded=degradations.all())
    optional = {
        "passing.py": result.twin.text if result.twin else "",
        "repro_pass.py": result.pass_repro.text,
        "workaround.py": result.workaround.text if result.workaround else "",
        "repro_upstream.py": result.cause.upstream if result.cause else "",
    }
    for name, text in optional.items():
        if text:
            folder.write(name, text)
        else:
            folder.set_aside(name)  # from before --resume
    masked, unmasked_step = with_texts(result, secrets.masked), result.step_on
    if (masked.repro, masked.arguments) != (result.repro, result.arguments):
        logger.warning(
            "The failure needs what looks like a credential. It is masked in issue.md, report.html and test_repro.py, "
            "but not in repro.py, passing.py or the arguments in result.json: check those before you share them."
        )
    shared = privacy.for_sharing(result, secrets)
    shared = replace(shared, is_scrubbed=(shared.repro, shared.arguments) != (result.repro, result.arguments))
    folder.write("issue.md", issue.text(shared))
    folder.write("test_repro.py", regression.text(replace(masked, is_scrubbed=masked.repro != result.repro)))
    folder.write("report.html", page.text(shared, drawings))
    result = replace(masked, repro=result.repro, arguments=result.arguments, workaround=result.workaround)
    folder.write_json("result.json", result.to_json())  # last, since it says that all is there
    return replace(result, step_on=unmasked_step)
