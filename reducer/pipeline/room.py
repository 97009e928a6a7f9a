"""Clear the output folder of an earlier run's files, unless the input needs one of them."""

from __future__ import annotations

from pathlib import Path

from reducer.errors import BadInputError
from reducer.judging.case import Case
from reducer.probe.protocol import Opened
from reducer.storage.folder import OutputFolder


def refuse_to_hold_needs(folder: OutputFolder, case: Case) -> None:
    """Refuse a folder in which results would take the place of a file that the input was seen to open."""
    earlier = [(folder.path / name).resolve() for name in folder.earlier_files()]
    opened = [Path(event.path) for event in case.observed.all(Opened)]
    for path in (*case.judge.runner.input.files, *opened):
        if any(path.resolve().is_relative_to(each) for each in earlier) and path.exists():
            raise BadInputError(
                f"The input opens {path}, and new results in {folder.path} would take its place. Choose another -o."
            )


def clear(folder: OutputFolder, case: Case) -> None:
    """Native code opens files unseen, so a run has to show that the input does without those that are set aside."""
    earlier = folder.earlier_files()
    if not earlier:
        return
    is_unharmed = False
    try:
        for name in earlier:
            folder.set_aside(name)
        is_unharmed = case.judge.reproduce(case.judge.runner.input.text) is not None
    finally:
        if not is_unharmed:
            folder.put_back(earlier)
    if not is_unharmed:
        raise BadInputError(
            f"{case.judge.runner.input.path.name} fails in this way only with the files that an earlier run left in "
            f"{folder.path}, and new results would take their place. Choose another -o."
        )
