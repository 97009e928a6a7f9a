"""Write everything that goes beside `repro.py`."""

from __future__ import annotations

from dataclasses import replace

from loguru import logger

from reducer.degradation import Degradations
from reducer.judging.case import Case
from reducer.report import filing, issue, page, privacy, regression
from reducer.result import Result
from reducer.storage.folder import OutputFolder


def write(folder: OutputFolder, result: Result, case: Case, degradations: Degradations) -> Result:
    """Returns the result as it is written."""
    origins, survivors = case.judge.runner.origins, {tag for _, tag in case.script.tags}
    origins.add_files(case.judge.criterion.setting.beside or ())  # native code opens some of these unseen
    masker = origins.masker(result.repro, case.needed, result.needs)
    steps = [case.flat or case.history[0].text, *(each.text for each in case.history[1:])]
    drawings = masker.masked(page.drawings(result, steps, survivors, degradations))
    result = replace(result, degraded=degradations.all())
    partial = result.step_on.partial_script if result.step_on else ""
    optional = {
        "passing.py": result.twin.text if result.twin else "",
        "repro_pass.py": result.pass_repro.text,
        "workaround.py": result.workaround.text if result.workaround else "",
        "partial_workaround.py": partial and case.judge.runner.input.as_workaround(partial),
        "repro_upstream.py": result.cause.upstream if result.cause else "",
    }
    for name, text in optional.items():
        if text:
            folder.write(name, text)
        else:
            folder.set_aside(name)  # from before --resume
    is_private = masker.masked([result.repro, result.arguments]) != [result.repro, result.arguments]
    if is_private:
        logger.warning(
            "The result holds a value that may be private, such as a credential. It is masked in issue.md and "
            "report.html, but not in the scripts or in the arguments in result.json: check those before you share them."
        )
    shared = privacy.for_sharing(result, masker)
    shared = replace(shared, filing=filing.of(shared))
    folder.write("issue.md", issue.text(shared))
    folder.write("report.html", page.text(shared, drawings))
    result = replace(result.with_masked_messages(masker), filing=shared.filing)
    folder.write("test_repro.py", regression.text(result, holds_scripts=not is_private))
    folder.write_json("result.json", result.to_json())  # last, since it says that all is there
    return result
